package snapshot

import (
	"slices"
	"strings"

	"rdmascope/internal/linux/netdev"
	"rdmascope/internal/linux/nldev"
	"rdmascope/internal/linux/proc"
)

// Process is a process that uses RDMA.
type Process struct {
	proc.Process
	Cgroup       string             `json:"cgroup,omitempty"`
	CgroupLimits []proc.CgroupLimit `json:"cgroup_limits,omitempty"`
	Files        []HeldFile         `json:"files"`
	// Environment holds only RDMA-related variables. It is nil if it could not be read.
	Environment map[string]string `json:"environment" redact:"values"`
	Libraries   []string          `json:"libraries,omitempty" redact:"keep"`
	// Userspace and Network are set where the process's mount or network namespace is not the collector's.
	Userspace *Userspace    `json:"userspace,omitempty"`
	Network   *netdev.State `json:"network,omitempty"`
}

// HeldFile is an open device file.
type HeldFile struct {
	proc.DeviceFile
	// Device is empty for rdma_cm, which serves all devices, and once the device's removal has begun.
	Device string `json:"device,omitempty"`
}

// Userspace is what a program needs besides the kernel, as one mount namespace has it.
type Userspace struct {
	Nodes []DeviceNode `json:"nodes"`
	// Libraries holds the paths of libibverbs, librdmacm and the providers that are in the usual folders.
	Libraries []string `json:"libraries" redact:"keep"`
	// Drivers holds the providers that /etc/libibverbs.d names.
	Drivers []string `json:"drivers"`
	// SysfsDevices holds the names in its /sys/class/infiniband.
	SysfsDevices []string `json:"sysfs_devices"`
}

// DeviceNode is a node under /dev/infiniband.
type DeviceNode struct {
	Name   string `json:"name"`
	Number uint64 `json:"number"`
	// Mode is the permission bits.
	Mode uint32 `json:"mode"`
	UID  uint32 `json:"uid"`
	GID  uint32 `json:"gid"`
}

// Holders lists the processes that have a device open for verbs. Once a removal has begun, the kernel no longer says
// whose an open file is: then it lists the holders of every device that is gone or going.
func (s *Snapshot) Holders(device *Device) []*Process {
	return slices.DeleteFunc(slices.Clone(s.Processes), func(p *Process) bool {
		return !slices.ContainsFunc(p.Files, func(f HeldFile) bool {
			return strings.HasPrefix(f.Name, "uverbs") && (f.Device == device.Name || f.Device == "" && device.Presence == Removing)
		})
	})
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
	tasks map[uint32]proc.Task
	known map[ownerKey]*Owner
	// Neighbours in a list mostly have one owner.
	lastKey ownerKey
	last    *Owner
}

type ownerKey struct {
	tid    uint32
	kernel string
}

// Owners returns a resolver, for one goroutine.
func (s *Snapshot) Owners() *Owners { return &Owners{tasks: s.Tasks, known: map[ownerKey]*Owner{}} }

// Of never gives nil.
func (o *Owners) Of(object *nldev.Object) *Owner {
	key := ownerKey{object.PID, object.Kernel}
	if o.last != nil && key == o.lastKey {
		return o.last
	}
	owner := o.known[key]
	if owner == nil {
		owner = &Owner{PID: key.tid}
		if task, ok := o.tasks[key.tid]; ok {
			owner = &Owner{task.PID, task.ProcessComm, task.Comm, task.Cgroup, proc.OwnerOf(task.Cgroup).String()}
		} else if key.kernel != "" {
			name := "[" + key.kernel + "]"
			owner = &Owner{Comm: name, Thread: name, Group: "kernel"}
		}
		o.known[key] = owner
	}
	o.lastKey, o.last = key, owner
	return owner
}
