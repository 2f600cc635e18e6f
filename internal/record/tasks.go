package record

import (
	"strconv"

	"rdmascope/internal/event"
	"rdmascope/internal/input/ring"
	"rdmascope/internal/linux/tracefs"
)

// taskTable copies the kernel's small table of names before entries fall out of it.
// /proc cannot be used instead: the thread may be gone, or numbered in another namespace.
type taskTable struct {
	fs        tracefs.FS
	processes bool
	// limit, unless it is 0, is the size at which the table starts again from the kernel's.
	limit     int
	tasks     map[int32]event.Task
	refreshed bool // in this batch
}

// maxTasks is twice the largest table that the kernel keeps.
const maxTasks = 1 << 16

// newTaskTable keeps every name only if every event is kept, so that an endless recording does not grow.
func newTaskTable(fs tracefs.FS, options Options) taskTable {
	t := taskTable{fs: fs, processes: options.Processes, limit: maxTasks, tasks: idleTask()}
	if options.Keep && options.KeepLatest == 0 {
		t.limit = 0
	}
	return t
}

func idleTask() map[int32]event.Task { return map[int32]event.Task{0: {Name: "<idle>"}} }

func (t *taskTable) allowRefresh() { t.refreshed = false }

// lookUp refreshes once in each batch that has events, because pids are reused and programs change their names.
func (t *taskTable) lookUp(pid int32) event.Task {
	if !t.refreshed {
		t.refresh()
	}
	if task, ok := t.tasks[pid]; ok {
		return task
	}
	return event.Task{PID: pid, TGID: event.Unknown}
}

// refresh ignores errors, because a task without a name is shown by its number.
func (t *taskTable) refresh() {
	t.refreshed = true
	if t.limit > 0 && len(t.tasks) > t.limit {
		t.tasks = idleTask()
	}
	names, _ := t.fs.TaskNames()
	changed := false
	ring.ParseTaskTable(names, func(pid int32, name string) {
		if t.tasks[pid].Name != name && name != "<...>" {
			t.tasks[pid], changed = event.Task{PID: pid, TGID: event.Unknown, Name: name}, true
		}
	})
	if !changed || !t.processes {
		return
	}
	groups, _ := t.fs.TaskGroups()
	ring.ParseTaskTable(groups, func(pid int32, value string) {
		task, known := t.tasks[pid]
		if tgid, err := strconv.ParseInt(value, 10, 32); known && err == nil {
			task.TGID = int32(tgid)
			t.tasks[pid] = task
		}
	})
}

func (t *taskTable) names() map[int32]string {
	names := make(map[int32]string, len(t.tasks))
	for pid, task := range t.tasks {
		names[pid] = task.Name
	}
	return names
}
