package doctor

import (
	"fmt"
	"strings"

	"rdmascope/internal/snapshot"
)

const removalBlocked ID = "removal-blocked"

func removalRule() *Rule {
	return &Rule{Number: 6, Name: "removal", Title: "A device's removal is blocked", examine: examineRemoval, Kinds: []Kind{
		{ID: removalBlocked, noun: "device", Meaning: "A device is being removed, and processes still hold it."},
	}}
}

func examineRemoval(h *host) {
	for _, device := range h.Devices {
		if device.Presence != snapshot.Removing {
			continue
		}
		o := observation{
			id: removalBlocked, severity: Error, subject: device.Name, device: device.Name,
			evidence: []string{device.Name + " is gone from RDMA netlink, and still in /sys/class/infiniband"},
			fix:      advise("Make the holders close the device, or end them; the removal then finishes by itself."),
		}
		var names []string
		for _, holder := range h.Holders(device) {
			name := processName(holder.Comm, holder.PID)
			names = append(names, name)
			for _, file := range holder.Files {
				if strings.HasPrefix(file.Name, "uverbs") && (file.Device == "" || file.Device == device.Name) {
					o.evidence = append(o.evidence, fmt.Sprintf("%s has /dev/infiniband/%s open as fd %d", name, file.Name, file.FD))
				}
			}
			o.fix = o.fix.run("kill %s", holder.PID)
		}
		o.summary = fmt.Sprintf("The removal of %s is blocked by %s.", device.Name, list(names))
		hidden := h.lacks("who holds a device that is being removed", snapshot.SourceHolders) || h.Scope.PID != 0
		if len(names) == 0 {
			// A removal that nothing holds up may simply be under way.
			o.severity = severityIf(hidden || len(h.Latest().Blocked) > 0, Error, Warning)
			o.summary = fmt.Sprintf("The removal of %s has not finished, and no process in sight holds it.", device.Name)
			o.fix = advise("Look again as root, outside any container. If no process holds it, a kernel user does: unmount NFS/RDMA and disconnect NVMe/RDMA.")
		}
		h.found(o)
	}
}
