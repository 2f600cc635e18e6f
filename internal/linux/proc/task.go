// Package proc reads processes and host-wide state from /proc. The formats are those of fs/proc/array.c and base.c.
// Nothing here stops or signals a process.
package proc

import (
	"strconv"
	"strings"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// FS is a proc tree.
type FS struct{ root pseudofs.Dir }

// New returns the tree at root, which is "/proc" on a live host.
func New(root string) FS { return In(pseudofs.At(root)) }

// In returns the tree in a folder.
func In(root pseudofs.Dir) FS { return FS{root} }

func (f FS) dir(pid uint32) pseudofs.Dir { return f.root.Sub(pseudofs.Name(pid)) }

// PIDs lists the processes.
func (f FS) PIDs() ([]uint32, error) { return f.root.Numbers() }

// Task identifies a thread. It takes none of the process's locks, so a stuck process cannot block it.
func (f FS) Task(tid uint32) (snapshot.Task, error) {
	dir := f.dir(tid)
	text, err := dir.Text("status")
	if err != nil {
		return snapshot.Task{}, err
	}
	status := keyedLines(text)
	task := snapshot.Task{
		PID:    uint32(status.number("Tgid").V),
		Comm:   readComm(dir),
		UID:    status.number("Uid"),
		Cgroup: owningCgroup(parseCgroups(dir.TextOrEmpty("cgroup"))),
	}
	task.ProcessComm = task.Comm
	if task.PID != tid {
		task.ProcessComm = readComm(f.dir(task.PID))
	}
	return task, nil
}

func readComm(dir pseudofs.Dir) string {
	comm, _ := dir.Bytes("comm")
	return strings.TrimSuffix(string(comm), "\n")
}

// keyedLines is a file of "Key: value" lines.
type keyedLines string

// field returns the first word of a key's value.
func (k keyedLines) field(key string) string {
	_, rest, _ := strings.Cut(string(k), "\n"+key+":")
	rest = strings.TrimLeft(rest, " \t")
	if end := strings.IndexAny(rest, " \t\r\n"); end >= 0 {
		return rest[:end]
	}
	return rest
}

func (k keyedLines) number(key string) opt.Value[uint64] {
	return opt.If(strconv.ParseUint(k.field(key), 10, 64))
}

func (k keyedLines) kibibytes(key string) opt.Value[uint64] {
	size := k.number(key)
	size.V <<= 10
	return size
}
