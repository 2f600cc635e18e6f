package ib

// PortState is a port's logical state: enum ib_port_state in include/rdma/ib_verbs.h.
type PortState uint8

// The port states. An InfiniBand port stays in INIT until a subnet manager configures it.
const (
	PortDown        PortState = 1
	PortInit        PortState = 2
	PortArmed       PortState = 3
	PortActive      PortState = 4
	PortActiveDefer PortState = 5
)

var portStates = enum[PortState]{
	{0, "NOP"}, {PortDown, "DOWN"}, {PortInit, "INIT"}, {PortArmed, "ARMED"},
	{PortActive, "ACTIVE"}, {PortActiveDefer, "ACTIVE_DEFER"},
}

func (v PortState) String() string { return portStates.name(v) }

// MarshalText gives the name.
func (v PortState) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText takes a name in any case, or a number.
func (v *PortState) UnmarshalText(text []byte) error { return portStates.parse(v, string(text)) }

// PhysState is a port's physical state: enum ib_port_phys_state.
type PhysState uint8

// The physical states.
const (
	PhysSleep         PhysState = 1
	PhysPolling       PhysState = 2
	PhysDisabled      PhysState = 3
	PhysTraining      PhysState = 4
	PhysLinkUp        PhysState = 5
	PhysErrorRecovery PhysState = 6
)

var physStates = enum[PhysState]{
	{0, "NOP"}, {PhysSleep, "SLEEP"}, {PhysPolling, "POLLING"}, {PhysDisabled, "DISABLED"},
	{PhysTraining, "TRAINING"}, {PhysLinkUp, "LINK_UP"}, {PhysErrorRecovery, "LINK_ERROR_RECOVER"}, {7, "PHY_TEST"},
	{9, "OPA_OFFLINE"}, {11, "OPA_TEST"},
}

func (v PhysState) String() string { return physStates.name(v) }

// MarshalText gives the name.
func (v PhysState) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText takes a name in any case, or a number.
func (v *PhysState) UnmarshalText(text []byte) error { return physStates.parse(v, string(text)) }

// NodeType is enum rdma_node_type.
type NodeType uint8

// The node types. RoCE devices are CAs, iWARP devices RNICs.
const (
	NodeUnknown NodeType = 0
	NodeCA      NodeType = 1
	NodeSwitch  NodeType = 2
	NodeRouter  NodeType = 3
	NodeRNIC    NodeType = 4
)

var nodeTypes = enum[NodeType]{
	{NodeUnknown, "unknown"}, {NodeCA, "ca"}, {NodeSwitch, "switch"}, {NodeRouter, "router"},
	{NodeRNIC, "rnic"}, {5, "usnic"}, {6, "usnic_udp"}, {7, "unspecified"},
}

func (v NodeType) String() string { return nodeTypes.name(v) }

// MarshalText gives the name.
func (v NodeType) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText takes a name in any case, or a number.
func (v *NodeType) UnmarshalText(text []byte) error { return nodeTypes.parse(v, string(text)) }

// Protocol is what a device's first port speaks, as RDMA netlink names it.
type Protocol string

// The protocols. A device that speaks none of them, such as EFA, has the empty one.
const (
	ProtocolIB    Protocol = "ib"
	ProtocolRoCE  Protocol = "roce"
	ProtocolIWARP Protocol = "iw"
	ProtocolOPA   Protocol = "opa"
)

// LinkLayer is a port's link layer, as sysfs names it.
type LinkLayer string

// The link layers.
const (
	LinkInfiniBand LinkLayer = "InfiniBand"
	LinkEthernet   LinkLayer = "Ethernet"
)
