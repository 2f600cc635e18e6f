package proc

import (
	"fmt"
	"os"
)

// CoarsenTimers lets the timers of a live process, and of all that it starts, fire up to a millisecond late. Go's monitor
// thread wakes every 20 µs while system calls are made, which under emulation causes half of all context switches.
// It takes root, and is only for speed.
func CoarsenTimers(pid int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		_ = os.WriteFile("/proc/"+thread.Name()+"/timerslack_ns", []byte("1000000"), 0)
	}
}
