package snapshot

import (
	"rdmascope/internal/opt"
)

// Adapter is a netdev that carries RDMA, or lies beneath one that does. Its statistics are in each Sample.
type Adapter struct {
	Netdev string                `json:"netdev"`
	PCI    string                `json:"pci,omitempty"`
	Info   opt.Value[DriverInfo] `json:"info,omitzero"`
	Speeds opt.Value[Speeds]     `json:"speeds,omitzero"`
	Pause  opt.Value[Pause]      `json:"pause,omitzero"`
	DCB    opt.Value[DCB]        `json:"dcb,omitzero"`
}

// DriverInfo is a netdev's driver and firmware.
type DriverInfo struct {
	Driver   string `json:"driver"`
	Version  string `json:"version,omitempty" redact:"keep"`
	Firmware string `json:"firmware,omitempty" redact:"keep"`
	Bus      string `json:"bus,omitempty"`
}

// Pause is the setting of link-wide flow control.
type Pause struct {
	Autonegotiate bool `json:"autonegotiate"`
	RX            bool `json:"rx"`
	TX            bool `json:"tx"`
}

// Speeds are in Mb/s. Each but Current is that of the fastest link mode in a set, and is missing if the set has none.
type Speeds struct {
	Current    opt.Value[uint32] `json:"current,omitzero"`
	Supported  opt.Value[uint32] `json:"supported,omitzero"`
	Advertised opt.Value[uint32] `json:"advertised,omitzero"`
	Peer       opt.Value[uint32] `json:"peer_advertised,omitzero"`
}

// Priorities is the number of Ethernet priorities.
const Priorities = 8

// DCB is a netdev's data centre bridging settings.
type DCB struct {
	PFC opt.Value[PFC] `json:"pfc,omitzero"`
	// TrafficClass gives each priority's class, and Bandwidth each class's share in percent.
	TrafficClass opt.Value[[Priorities]uint8] `json:"traffic_class,omitzero"`
	Bandwidth    opt.Value[[Priorities]uint8] `json:"bandwidth,omitzero"`
	// DSCP maps code points to priorities. Without entries, priority comes from the VLAN tag.
	DSCP map[uint16]uint8 `json:"dscp,omitempty"`
}

// PFC is priority flow control.
type PFC struct {
	// Enabled has a bit for each priority.
	Enabled uint8 `json:"enabled"`
	// Sent and Received count pause frames by priority.
	Sent     [Priorities]uint64 `json:"sent"`
	Received [Priorities]uint64 `json:"received"`
}
