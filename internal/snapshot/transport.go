package snapshot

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
