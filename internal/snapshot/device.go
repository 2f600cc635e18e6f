package snapshot

import (
	"slices"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// Presence says whether RDMA netlink lists a device that sysfs has.
type Presence string

// The values of Presence. It is empty where netlink could not be asked.
const (
	Listed Presence = "listed"
	// Removing is a device whose removal has begun, and waits for something: see Snapshot.Holders.
	Removing Presence = "removing"
	// OtherNamespace is a device that is exclusive to the network namespace in which /sys was mounted.
	OtherNamespace Presence = "other-namespace"
)

// Device is an RDMA device: what sysfs says, and what netlink and libibverbs add.
type Device struct {
	DeviceAttrs
	Presence           Presence          `json:"presence,omitempty"`
	Index              opt.Value[uint32] `json:"index,omitzero"`
	Protocol           ib.Protocol       `json:"protocol,omitempty"`
	Capabilities       opt.Value[uint64] `json:"capabilities,omitzero"`
	AdaptiveModeration opt.Value[bool]   `json:"adaptive_moderation,omitzero"`
	Parent             string            `json:"parent,omitempty"`
	PCI                string            `json:"pci,omitempty"`
	CharDevices        []CharDevice      `json:"char_devices,omitempty"`
	// Max is the most objects of each kind. There is no limit on cm_ids and contexts to read.
	Max   Counts  `json:"max,omitempty"`
	Ports []*Port `json:"ports"`
}

// Port finds a port by number, or gives nil.
func (d *Device) Port(number uint32) *Port {
	if i := slices.IndexFunc(d.Ports, func(p *Port) bool { return p.Number == number }); i >= 0 {
		return d.Ports[i]
	}
	return nil
}

// CharDevice is a character device that the kernel offers for an RDMA device.
type CharDevice struct {
	// Name is its node's under /dev/infiniband: uverbs0, umad0, issm0.
	Name   string `json:"name"`
	Number uint64 `json:"number"`
}

// DeviceAttrs is what sysfs says of a device. A text that could not be read is empty.
type DeviceAttrs struct {
	Name string `json:"name"`
	// Driver is the one bound to the parent device, such as mlx5_core; or rxe or siw.
	Driver       string             `json:"driver,omitempty"`
	NodeType     ib.NodeType        `json:"node_type,omitempty"`
	NodeGUID     opt.Value[ib.GUID] `json:"node_guid,omitzero"`
	SysImageGUID opt.Value[ib.GUID] `json:"sys_image_guid,omitzero"`
	Description  string             `json:"node_desc,omitempty" redact:"drop"`
	Firmware     string             `json:"firmware,omitempty" redact:"keep"`
	BoardID      string             `json:"board_id,omitempty"`
	Model        string             `json:"hca_type,omitempty"`
	Revision     string             `json:"hw_rev,omitempty"`
}
