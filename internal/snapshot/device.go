package snapshot

import (
	"slices"

	"rdmascope/internal/ib"
	"rdmascope/internal/linux/devlink"
	"rdmascope/internal/linux/ethtool"
	"rdmascope/internal/linux/netdev"
	"rdmascope/internal/linux/nldev"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/opt"
)

// Presence says whether RDMA netlink lists a device that sysfs has.
type Presence string

// The presences. It is empty where netlink could not be asked.
const (
	Listed Presence = "listed"
	// Removing is a device whose removal has begun, and waits for something: see Snapshot.Holders.
	Removing Presence = "removing"
	// OtherNamespace is a device that is exclusive to the network namespace in which /sys was mounted.
	OtherNamespace Presence = "other-namespace"
)

// Device is an RDMA device: what sysfs says, and what netlink and libibverbs add.
type Device struct {
	sysfs.Device
	Presence           Presence           `json:"presence,omitempty"`
	Index              opt.Value[uint32]  `json:"index,omitzero"`
	Protocol           ib.Protocol        `json:"protocol,omitempty"`
	Capabilities       opt.Value[uint64]  `json:"capabilities,omitzero"`
	AdaptiveModeration opt.Value[bool]    `json:"adaptive_moderation,omitzero"`
	Parent             string             `json:"parent,omitempty"`
	PCI                string             `json:"pci,omitempty"`
	CharDevices        []sysfs.CharDevice `json:"char_devices,omitempty"`
	// Max is the most objects of each kind. There is no limit on cm_ids and contexts to read.
	Max   nldev.Counts `json:"max,omitempty"`
	Ports []*Port      `json:"ports"`
}

// Port is a device's port.
type Port struct {
	sysfs.Port
	Netdev       string             `json:"netdev,omitempty"`
	NetdevIndex  uint32             `json:"netdev_index,omitempty"`
	SubnetPrefix opt.Value[ib.GUID] `json:"subnet_prefix,omitzero" redact:"subnet"`
	// ActiveMTU is the largest path MTU in bytes, from libibverbs.
	ActiveMTU opt.Value[uint32] `json:"active_mtu,omitzero"`
	// A table is nil if it was not read.
	GIDs  *sysfs.Table[sysfs.GID]  `json:"gids,omitempty"`
	PKeys *sysfs.Table[sysfs.PKey] `json:"pkeys,omitempty"`
}

// Port finds a port by number, or gives nil.
func (d *Device) Port(number uint32) *Port {
	if i := slices.IndexFunc(d.Ports, func(p *Port) bool { return p.Number == number }); i >= 0 {
		return d.Ports[i]
	}
	return nil
}

// Adapter is a netdev that carries RDMA, or lies beneath one that does. Its statistics are in each Sample.
type Adapter struct {
	Netdev string                    `json:"netdev"`
	PCI    string                    `json:"pci,omitempty"`
	Info   opt.Value[ethtool.Info]   `json:"info,omitzero"`
	Speeds opt.Value[ethtool.Speeds] `json:"speeds,omitzero"`
	Pause  opt.Value[ethtool.Pause]  `json:"pause,omitzero"`
	DCB    opt.Value[netdev.DCB]     `json:"dcb,omitzero"`
}

// Devlink is an adapter's devlink instance.
type Devlink struct {
	devlink.Handle
	devlink.Info
	Reporters []devlink.Reporter `json:"reporters,omitempty"`
}
