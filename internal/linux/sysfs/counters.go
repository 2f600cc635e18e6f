package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// CMCounters reads those of a port's 4 × 11 CM counters that exist, and names the folder that holds their groups.
// The error is fs.ErrNotExist if there is none, as on iWARP or without ib_cm.
func (f FS) CMCounters(device string, port uint32) (counters snapshot.Counters, root string, err error) {
	dir := f.portDir(device, port)
	layouts := []pseudofs.Dir{
		dir, dir.Sub("counters"), dir.Sub("hw_counters"),
		f.root.Sub("class/infiniband_cm/" + device + "/" + pseudofs.Name(port)),
		f.deviceDir(device).Sub(device + "/" + pseudofs.Name(port)), // where that class keeps its files
	}
	for _, layout := range layouts {
		if !layout.Has(".") {
			continue
		}
		for _, group := range snapshot.CMGroups {
			if layout.Has(group) {
				counters = appendCounters(counters, layout.Sub(group), group, snapshot.CMMessages)
			}
		}
		if len(counters) > 0 {
			return counters, layout.Path(), nil
		}
	}
	return nil, "", fmt.Errorf("no CM counters under %s: %w", dir.Path(), fs.ErrNotExist)
}

// PortCounters reads every counter of a port, whatever its name: the standard ones, the driver's and the CM's.
func (f FS) PortCounters(device string, port uint32) snapshot.Counters {
	counters := readGroups(f.portDir(device, port), "counters", "counters_ext", "hw_counters")
	cm, _, _ := f.CMCounters(device, port)
	return append(counters, cm...)
}

// DeviceCounters reads the counters that some drivers keep for the whole device.
func (f FS) DeviceCounters(device string) snapshot.Counters {
	return readGroups(f.deviceDir(device), "hw_counters", "diag_counters")
}

func readGroups(parent pseudofs.Dir, groups ...string) snapshot.Counters {
	var counters snapshot.Counters
	for _, group := range groups {
		dir := parent.Sub(group)
		names, err := dir.Names()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			counters = append(counters, snapshot.Counter{Group: group, Name: "*", Reason: pseudofs.Cause(err)})
		}
		// These two are controls, not counters.
		names = slices.DeleteFunc(names, func(name string) bool { return name == "lifespan" || name == "clear_diag" })
		counters = appendCounters(counters, dir, group, names)
	}
	return counters
}

func appendCounters(counters snapshot.Counters, dir pseudofs.Dir, group string, names []string) snapshot.Counters {
	counters = slices.Grow(counters, len(names))
	dir.EachUint(names, func(name string, value uint64, err error) {
		switch {
		case err == nil:
			counters = append(counters, snapshot.Counter{Group: group, Name: name, Value: opt.Of(value)})
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EISDIR):
			counters = append(counters, snapshot.Counter{Group: group, Name: name, Reason: pseudofs.Cause(err)})
		}
	})
	return counters
}
