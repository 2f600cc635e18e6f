// Package snapshot is the state of a host: one model, whether it was collected just now, read from a dump, or written
// by a test. What could not be read is absent, and Sources says why.
//
// A field's redact tag tells package redact what its type does not: "drop" for what may hold any name, "keep" for what
// only looks like an address, and "values" for settings that users may put any text in.
package snapshot

import (
	"slices"
	"time"

	"rdmascope/internal/opt"
)

// Snapshot is a host's RDMA state. What stands still is read once; what moves is in Samples.
type Snapshot struct {
	Scope   Scope
	Sources []Source

	Host    Host
	Devices []*Device
	// Tasks says who owns objects, by the thread id that netlink gives.
	Tasks map[uint32]Task
	// Processes holds those that have an RDMA device file open, and the one that Scope names.
	Processes []*Process
	Network   *Network
	Adapters  []*Adapter
	// PCI holds the adapters, the GPUs, and every bridge above them.
	PCI     []PCIFunction
	Devlink []*Devlink
	Modules []Module
	// Settings holds sysctls, rdma_cm's configfs and drivers' ECN and traffic class knobs, by absolute path.
	Settings   map[string]string `redact:"values"`
	Userspace  *Userspace
	Transports []Transport
	KernelLog  []LogRecord `redact:"drop"`

	// Samples are oldest first. There is always one.
	Samples []*Sample
	// Blobs holds firmware dumps and rings, by their path in the dump.
	Blobs map[string][]byte `redact:"drop"`
}

// Scope says what was left out on purpose.
type Scope struct {
	// Folder is true for what was read from a saved sysfs tree, which has no time and no objects.
	Folder   bool     `json:"folder,omitempty"`
	Excluded []string `json:"excluded_devices,omitempty"`
	// PID, if not 0, is the only process whose objects and details were kept.
	PID        uint32 `json:"pid,omitempty"`
	KeysMasked bool   `json:"keys_masked"`
	// Redaction is set on a redacted snapshot. Two with the same value have the same replacements.
	Redaction string `json:"redaction,omitempty" redact:"keep"`
}

// Host is the machine, and the view that the collector had of it.
type Host struct {
	Name    string `json:"name,omitempty"`
	OS      string `json:"os,omitempty" redact:"keep"`
	Kernel  string `json:"kernel,omitempty" redact:"keep"`
	Build   string `json:"build,omitempty" redact:"drop"`
	Cmdline string `json:"cmdline,omitempty" redact:"drop"`
	// BootID tells whether two snapshots are of one boot.
	BootID  string                   `json:"boot_id,omitempty"`
	Uptime  opt.Value[time.Duration] `json:"uptime_ns,omitzero"`
	Tainted opt.Value[uint64]        `json:"tainted,omitzero"`
	RDMA    RDMASystem               `json:"rdma"`
	// DMABuf says whether the kernel can register dma-buf memory. It is looked up only on a host with a GPU.
	DMABuf opt.Value[bool] `json:"dma_buf,omitzero"`
	// Collector is the process that took the snapshot, without its threads.
	Collector *ProcessState `json:"collector,omitempty"`
	// Environment and CgroupLimits are the collector's, which a job started from the same shell would have too.
	Environment  map[string]string `json:"environment,omitempty" redact:"values"`
	CgroupLimits []CgroupLimit     `json:"cgroup_limits,omitempty"`
}

// Transport is the state of an NFS/RDMA or NVMe/RDMA endpoint.
type Transport struct {
	// Kind is nfs-mount, rpc-transport, nfs-server, nvme-controller or nvme-target-port.
	Kind string `json:"kind"`
	// Name is the kernel's own, such as nvme0. Identity is the user's: an export and mount point, or an NQN.
	Name     string            `json:"name"`
	Identity string            `json:"identity,omitempty" redact:"drop"`
	Options  string            `json:"options,omitempty" redact:"drop"`
	Address  string            `json:"address,omitempty"`
	State    string            `json:"state,omitempty"`
	Attrs    map[string]string `json:"attrs,omitempty"`
}

// Latest is the newest sample.
func (s *Snapshot) Latest() *Sample { return s.Samples[len(s.Samples)-1] }

// Device finds a device by name, or gives nil.
func (s *Snapshot) Device(name string) *Device {
	if i := slices.IndexFunc(s.Devices, func(d *Device) bool { return d.Name == name }); i >= 0 {
		return s.Devices[i]
	}
	return nil
}

// Process finds a process by its id, or gives nil.
func (s *Snapshot) Process(pid uint32) *Process {
	if i := slices.IndexFunc(s.Processes, func(p *Process) bool { return p.PID == pid }); i >= 0 {
		return s.Processes[i]
	}
	return nil
}

// ExclusiveNetns reports whether devices of other network namespaces are hidden.
func (s *Snapshot) ExclusiveNetns() bool { return s.Host.RDMA.SharedNetns == opt.Of(false) }

// RDMASystem is the RDMA core's own settings.
type RDMASystem struct {
	// SharedNetns is false when each device is exclusive to one network namespace.
	SharedNetns    opt.Value[bool] `json:"shared_netns,omitzero"`
	CopyOnFork     opt.Value[bool] `json:"copy_on_fork,omitzero"`
	PrivilegedQKey opt.Value[bool] `json:"privileged_qkey,omitzero"`
}

// Module is a kernel module.
type Module struct {
	Name string `json:"name"`
	// State is Live, Loading or Unloading; or Builtin.
	State      string            `json:"state"`
	References opt.Value[uint64] `json:"references,omitzero"`
	UsedBy     []string          `json:"used_by,omitempty"`
	Version    string            `json:"version,omitempty" redact:"keep"`
	Parameters map[string]string `json:"parameters,omitempty" redact:"values"`
}
