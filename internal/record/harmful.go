package record

import (
	"errors"
	"slices"
	"strings"

	"rdmascope/internal/driver"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/linux/tracefs"
)

// MADSystem is the trace system of the MAD layer.
const MADSystem tracefs.EventName = "ib_mad"

// ErrMADEventsSleep is why MADSystem is not recorded on a kernel without upstream commit 5c20311d76cb. Its tracepoints
// query the P_Key, which on mlx5 waits for the firmware.
var ErrMADEventsSleep = errors.New("the ib_mad trace events are left out, since on this kernel they can sleep under a spinlock " +
	"and hang the host; Linux 5.15.86 and 6.1.2 have the fix")

// MADEventsSleep reports whether the kernel has that fault, and a device on which it may show.
func MADEventsSleep(fs tracefs.FS) bool { return madEventsSleep(fs, sysfs.New("/sys")) }

func madEventsSleep(fs tracefs.FS, sys sysfs.FS) bool {
	return queriesPKey(fs) && !hasOnlySoftDevices(sys)
}

// hasOnlySoftDevices is false without any device, as an adapter's driver may be about to load.
func hasOnlySoftDevices(sys sysfs.FS) bool {
	names, _ := sys.DeviceNames()
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !driver.Named(sys.Driver(name)).Soft })
}

// queriesPKey goes by the events' pkey field, which the fix removed.
func queriesPKey(fs tracefs.FS) bool {
	names, _ := fs.Expand(MADSystem) // events that cannot be listed cannot be enabled either
	return slices.ContainsFunc(names, func(name tracefs.EventName) bool {
		format, _ := fs.Format(name)
		return strings.Contains(format, " pkey;")
	})
}

// withoutHarmful drops the selections that would endanger this kernel. If it drops any, leftOut says why.
// It drops all of the system, because sends without their replies would look like timeouts.
func withoutHarmful(fs tracefs.FS, sys sysfs.FS, selections []Selection) (safe []Selection, leftOut error) {
	isMAD := func(s Selection) bool {
		system, _, _ := strings.Cut(string(s.Name), ":")
		return tracefs.EventName(system) == MADSystem
	}
	if !slices.ContainsFunc(selections, isMAD) || !madEventsSleep(fs, sys) {
		return selections, nil
	}
	return slices.DeleteFunc(slices.Clone(selections), isMAD), ErrMADEventsSleep
}

// LeftOut says why events that were asked for, and that the kernel has, are not recorded. It is nil if all are.
func (r *Recorder) LeftOut() error { return r.leftOut }
