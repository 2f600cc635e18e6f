package proc

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// WhileWorking calls working whenever a process has used more processor time, until it or ctx ends.
// That tells a process that is slow from one that is stuck.
func WhileWorking(ctx context.Context, pid int, working func()) {
	// An idle Go program wakes now and then, for much less than noticeable.
	const interval, noticeable = 100 * time.Millisecond, time.Millisecond
	const scheduledTime = 2
	clock := int32(^pid<<3 | scheduledTime) // unlike /proc/PID/stat, it takes none of the process's locks
	var used, before unix.Timespec
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		if unix.ClockGettime(clock, &used) != nil {
			return
		}
		if time.Duration(used.Nano()-before.Nano()) >= noticeable {
			working()
		}
		before = used
	}
}
