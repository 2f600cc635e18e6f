package query

import (
	"fmt"
	"maps"
	"slices"

	"rdmascope/internal/driver"
	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

// Unlisted is the processes on one device that may have QPs which the kernel does not list.
type Unlisted struct {
	Device string
	// Processes has each one's name by its pid.
	Processes map[uint32]string
	// Why says which QPs the device's driver keeps from the kernel.
	Why string
}

// UnlistedQPs finds the processes that have a PD but no reliable QP, on a device whose driver has QPs that are not listed.
// Datagram QPs prove nothing, since UCX creates those in the ordinary way. A pid other than 0 keeps only that process.
func UnlistedQPs(s *snapshot.Snapshot, devices []*snapshot.Device, pid uint32) (all []Unlisted) {
	owners := s.Owners()
	for _, device := range devices {
		why := driver.Named(device.Driver).UnlistedQPs
		objects := s.Latest().Device(device.Name).Objects
		qps, listed := objects[snapshot.KindQP]
		if why == "" || !listed || !s.Has(snapshot.ObjectSource(snapshot.KindQP), device.Name) {
			continue
		}
		processes := map[uint32]string{}
		for i := range objects[snapshot.KindPD] {
			if owner := owners.Of(&objects[snapshot.KindPD][i]); owner.PID != 0 && (pid == 0 || owner.PID == pid) {
				processes[owner.PID] = owner.Comm
			}
		}
		for i := range qps {
			if qp := qps[i].QP; qp != nil && qp.Type != ib.QPTypeUD {
				delete(processes, owners.Of(&qps[i]).PID)
			}
		}
		if len(processes) > 0 {
			all = append(all, Unlisted{device.Name, processes, why})
		}
	}
	return all
}

// Names lists the processes, as "name (pid N)", by pid.
func (u Unlisted) Names() (names []string) {
	for _, pid := range slices.Sorted(maps.Keys(u.Processes)) {
		names = append(names, fmt.Sprintf("%s (pid %d)", u.Processes[pid], pid))
	}
	return names
}

func (u Unlisted) String() string {
	return fmt.Sprintf("%s may have more QPs on %s: %s", text.Some(u.Names(), ", ", 3), u.Device, u.Why)
}

// CountCaveats says where the count of QPs may be too low. Counts name no process, so the sign is a device with more
// open contexts than QPs, QP 1 aside.
func CountCaveats(s *snapshot.Snapshot, devices []*snapshot.Device) (caveats []string) {
	for _, device := range devices {
		counts := s.Latest().Device(device.Name).Counts
		contexts := counts[snapshot.KindContext]
		if why := driver.Named(device.Driver).UnlistedQPs; why != "" && contexts > 0 && counts[snapshot.KindQP] <= contexts {
			caveats = append(caveats, fmt.Sprintf("%s is open in %s, and may have more QPs than are counted: %s",
				device.Name, text.Count(int(contexts), "context"), why))
		}
	}
	return caveats
}
