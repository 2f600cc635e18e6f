package snapshot

import (
	"time"

	"rdmascope/internal/opt"
)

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
	// Taint holds the letters with which it taints the kernel, such as P for a proprietary module.
	Taint      string            `json:"taint,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty" redact:"values"`
}
