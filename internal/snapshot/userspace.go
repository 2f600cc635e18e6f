package snapshot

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
