package driver

// PeerMemory is how a GPU vendor's driver lets adapters register GPU memory on a kernel without dma-buf.
type PeerMemory struct {
	// Vendor is the PCI vendor of the GPUs.
	Vendor uint64
	// Modules are the kernel modules of which one must be loaded. The current one is first.
	Modules []string
	// Driver is the GPUs' kernel module. Only its open build exports dma-buf; the closed one taints the kernel.
	Driver string
}

// PeerMemories lists the vendors that need a module of their own for it.
func PeerMemories() []PeerMemory {
	return []PeerMemory{{Vendor: 0x10de, Driver: "nvidia", Modules: []string{"nvidia_peermem", "nv_peer_mem"}}}
}
