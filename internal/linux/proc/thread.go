package proc

import (
	"strings"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/rdmastack"
	"rdmascope/internal/snapshot"
)

// Thread reads one thread.
func (f FS) Thread(pid, tid uint32) (snapshot.Thread, error) { return f.threadIf(pid, tid, "") }

// threadIf reads no further than the state of a thread that is not in the wanted one.
func (f FS) threadIf(pid, tid uint32, wanted snapshot.ThreadState) (snapshot.Thread, error) {
	dir := f.dir(pid).Sub("task/" + pseudofs.Name(tid))
	text, err := dir.Text("status")
	status := keyedLines(text)
	thread := snapshot.Thread{PID: pid, TID: tid, State: snapshot.ThreadState(status.field("State"))}
	if err != nil || wanted != "" && thread.State != wanted {
		return thread, err
	}
	thread.Comm = readComm(dir)
	thread.Switches = status.number("voluntary_ctxt_switches")
	thread.Switches.V += status.number("nonvoluntary_ctxt_switches").V
	if channel := dir.TextOrEmpty("wchan"); channel != "0" {
		thread.WaitChannel = channel
	}
	for line := range strings.Lines(dir.TextOrEmpty("stack")) {
		_, frame, _ := strings.Cut(strings.TrimSpace(line), "] ")
		thread.Stack = append(thread.Stack, frame)
	}
	return thread, nil
}

// Blocked lists the threads, the kernel's too, that are in uninterruptible sleep inside the RDMA stack.
// It calls alive after each process.
func (f FS) Blocked(alive func()) ([]snapshot.Thread, error) {
	pids, err := f.PIDs()
	var blocked []snapshot.Thread
	for _, pid := range pids {
		tids, _ := f.dir(pid).Sub("task").Numbers()
		for _, tid := range tids {
			if thread, err := f.threadIf(pid, tid, snapshot.Uninterruptible); err == nil && rdmastack.HasThread(thread) {
				blocked = append(blocked, thread)
			}
		}
		alive()
	}
	return blocked, err
}
