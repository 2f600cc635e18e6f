package doctor

import (
	"fmt"
	"strings"

	"rdmascope/internal/finding"
	"rdmascope/internal/snapshot"
)

func removalRule() rule {
	return rule{examine: examineRemoval, finds: []finding.ID{finding.RemovalBlocked}}
}

func examineRemoval(h *host) {
	for _, device := range h.Devices {
		if device.Presence != snapshot.Removing {
			continue
		}
		o := observation{
			id: finding.RemovalBlocked, severity: finding.Error, subject: device.Name, device: device.Name,
			evidence: []string{device.Name + " is gone from RDMA netlink, and still in /sys/class/infiniband"},
			fix:      finding.RemovalBlocked.Fix(),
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
			o.fix = o.fix.Run("kill %s", holder.PID)
		}
		o.summary = fmt.Sprintf("The removal of %s is blocked by %s.", device.Name, list(names))
		hidden := h.lacks("who holds a device that is being removed", snapshot.SourceHolders) || h.Scope.PID != 0
		if len(names) == 0 {
			// A removal that nothing holds up may simply be under way.
			o.severity = severityIf(hidden || len(h.Latest().Blocked) > 0, finding.Error, finding.Warning)
			o.summary = fmt.Sprintf("The removal of %s has not finished, and no visible process holds it.", device.Name)
			o.variant, o.fix = "unseen", finding.FixUnseenHolder()
		}
		h.found(o)
	}
}
