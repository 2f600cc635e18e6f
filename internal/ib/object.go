package ib

// QPType is a transport service: enum ib_qp_type in include/rdma/ib_verbs.h.
type QPType uint8

// The QP types.
const (
	QPTypeSMI          QPType = 0
	QPTypeGSI          QPType = 1
	QPTypeRC           QPType = 2
	QPTypeUC           QPType = 3
	QPTypeUD           QPType = 4
	QPTypeRawPacket    QPType = 8
	QPTypeXRCInitiator QPType = 9
	QPTypeXRCTarget    QPType = 10
	QPTypeDriver       QPType = 255
)

var qpTypes = enum[QPType]{
	{QPTypeSMI, "SMI"}, {QPTypeGSI, "GSI"}, {QPTypeRC, "RC"}, {QPTypeUC, "UC"},
	{QPTypeUD, "UD"}, {5, "RAW_IPV6"}, {6, "RAW_ETHERTYPE"}, {QPTypeRawPacket, "RAW_PACKET"},
	{QPTypeXRCInitiator, "XRC_INI"}, {QPTypeXRCTarget, "XRC_TGT"}, {QPTypeDriver, "DRIVER"},
}

func (v QPType) String() string { return qpTypes.name(v) }

// MarshalText gives the name.
func (v QPType) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText takes a name in any case, or a number.
func (v *QPType) UnmarshalText(text []byte) error { return qpTypes.parse(v, string(text)) }

// QPState is enum ib_qp_state.
type QPState uint8

// The QP states.
const (
	QPStateReset QPState = 0
	QPStateInit  QPState = 1
	QPStateRTR   QPState = 2
	QPStateRTS   QPState = 3
	QPStateSQD   QPState = 4
	QPStateSQE   QPState = 5
	QPStateError QPState = 6
)

var qpStates = enum[QPState]{
	{QPStateReset, "RESET"}, {QPStateInit, "INIT"}, {QPStateRTR, "RTR"}, {QPStateRTS, "RTS"},
	{QPStateSQD, "SQD"}, {QPStateSQE, "SQE"}, {QPStateError, "ERR"},
}

func (v QPState) String() string { return qpStates.name(v) }

// MarshalText gives the name.
func (v QPState) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText takes a name in any case, or a number.
func (v *QPState) UnmarshalText(text []byte) error { return qpStates.parse(v, string(text)) }

// PathMigration is enum ib_mig_state.
type PathMigration uint8

var pathMigrations = enum[PathMigration]{
	{0, "MIGRATED"}, {1, "REARM"}, {2, "ARMED"},
}

func (v PathMigration) String() string { return pathMigrations.name(v) }

// MarshalText gives the name.
func (v PathMigration) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText takes a name in any case, or a number.
func (v *PathMigration) UnmarshalText(text []byte) error {
	return pathMigrations.parse(v, string(text))
}

// CMIDState is the state of an rdma_cm id: enum rdma_cm_state in drivers/infiniband/core/cma_priv.h.
type CMIDState uint8

// The states of a cm_id. CONNECT covers both a handshake under way and an established connection.
const (
	CMIDIdle          CMIDState = 0
	CMIDAddrQuery     CMIDState = 1
	CMIDAddrResolved  CMIDState = 2
	CMIDRouteQuery    CMIDState = 3
	CMIDRouteResolved CMIDState = 4
	CMIDConnect       CMIDState = 5
	CMIDDisconnect    CMIDState = 6
	CMIDAddrBound     CMIDState = 7
	CMIDListen        CMIDState = 8
	CMIDDeviceRemoval CMIDState = 9
	CMIDDestroying    CMIDState = 10
)

var cmIDStates = enum[CMIDState]{
	{CMIDIdle, "IDLE"}, {CMIDAddrQuery, "ADDR_QUERY"}, {CMIDAddrResolved, "ADDR_RESOLVED"}, {CMIDRouteQuery, "ROUTE_QUERY"},
	{CMIDRouteResolved, "ROUTE_RESOLVED"}, {CMIDConnect, "CONNECT"}, {CMIDDisconnect, "DISCONNECT"}, {CMIDAddrBound, "ADDR_BOUND"},
	{CMIDListen, "LISTEN"}, {CMIDDeviceRemoval, "DEVICE_REMOVAL"}, {CMIDDestroying, "DESTROYING"},
}

func (v CMIDState) String() string { return cmIDStates.name(v) }

// MarshalText gives the name.
func (v CMIDState) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText takes a name in any case, or a number.
func (v *CMIDState) UnmarshalText(text []byte) error { return cmIDStates.parse(v, string(text)) }

// PortSpace is enum rdma_ucm_port_space.
type PortSpace uint16

// The port spaces.
const (
	PortSpaceIPoIB PortSpace = 0x0002
	PortSpaceTCP   PortSpace = 0x0106
	PortSpaceUDP   PortSpace = 0x0111
	PortSpaceIB    PortSpace = 0x013f
)

var portSpaces = enum[PortSpace]{
	{PortSpaceIPoIB, "IPoIB"}, {PortSpaceTCP, "TCP"}, {PortSpaceUDP, "UDP"}, {PortSpaceIB, "IB"},
}

func (v PortSpace) String() string { return portSpaces.name(v) }

// MarshalText gives the name.
func (v PortSpace) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText takes a name in any case, or a number.
func (v *PortSpace) UnmarshalText(text []byte) error { return portSpaces.parse(v, string(text)) }

// PollContext says where a kernel CQ is polled: enum ib_poll_context, as it has been since Linux 5.8.
type PollContext uint8

var pollContexts = enum[PollContext]{
	{0, "SOFTIRQ"}, {1, "WORKQUEUE"}, {2, "UNBOUND_WORKQUEUE"}, {3, "DIRECT"},
}

func (v PollContext) String() string { return pollContexts.name(v) }

// MarshalText gives the name.
func (v PollContext) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText takes a name in any case, or a number.
func (v *PollContext) UnmarshalText(text []byte) error { return pollContexts.parse(v, string(text)) }

// SRQType is enum ib_srq_type.
type SRQType uint8

var srqTypes = enum[SRQType]{
	{0, "BASIC"}, {1, "XRC"}, {2, "TM"},
}

func (v SRQType) String() string { return srqTypes.name(v) }

// MarshalText gives the name.
func (v SRQType) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText takes a name in any case, or a number.
func (v *SRQType) UnmarshalText(text []byte) error { return srqTypes.parse(v, string(text)) }
