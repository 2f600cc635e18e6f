package snapshot

import "rdmascope/internal/opt"

// Task says who a thread is. RDMA netlink names the thread that created an object, which need not be the main one.
type Task struct {
	// PID is the process that the thread belongs to.
	PID  uint32 `json:"pid"`
	Comm string `json:"comm"`
	// ProcessComm is the main thread's name.
	ProcessComm string            `json:"process_comm"`
	UID         opt.Value[uint64] `json:"uid,omitzero"`
	Cgroup      string            `json:"cgroup,omitempty"`
}

// Owner is who an object belongs to.
type Owner struct {
	// PID is the process. It is 0 for the kernel, and where the creator has ended or is in another PID namespace.
	PID uint32
	// Comm names the process, or is "[module]" for the kernel.
	Comm string
	// Thread names the thread that created the object.
	Thread string
	Cgroup string
	// Group is the Slurm job, pod, container or unit, as "slurm:1234"; "kernel" for the kernel.
	Group string
}

// Owners resolves objects to their owners, and remembers the answers.
type Owners struct {
	tasks map[uint32]Task
	known map[ownerKey]*Owner
	// The last answer is kept apart, because consecutive objects mostly have the same owner.
	lastKey ownerKey
	last    *Owner
}

type ownerKey struct {
	tid    uint32
	kernel string
}

// Owners returns a resolver, for one goroutine.
func (s *Snapshot) Owners() *Owners { return &Owners{tasks: s.Tasks, known: map[ownerKey]*Owner{}} }

// Of gives an object's owner. It never returns nil.
func (o *Owners) Of(object *Object) *Owner {
	key := ownerKey{object.PID, object.Kernel}
	if o.last != nil && key == o.lastKey {
		return o.last
	}
	owner := o.known[key]
	if owner == nil {
		owner = &Owner{PID: key.tid}
		if task, ok := o.tasks[key.tid]; ok {
			owner = &Owner{task.PID, task.ProcessComm, task.Comm, task.Cgroup, GroupOf(task.Cgroup).String()}
		} else if key.kernel != "" {
			name := "[" + key.kernel + "]"
			owner = &Owner{Comm: name, Thread: name, Group: "kernel"}
		}
		o.known[key] = owner
	}
	o.lastKey, o.last = key, owner
	return owner
}
