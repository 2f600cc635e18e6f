package event

import (
	"net/netip"
	"strconv"

	"rdmascope/internal/ib"
)

// Node is one end of a packet: an IP address or GID, a LID, or both.
type Node struct {
	Addr netip.Addr
	LID  uint16
}

func (n Node) String() string {
	if n.Addr.IsValid() {
		return n.Addr.String()
	}
	return "lid " + strconv.Itoa(int(n.LID))
}

// Packet is what only a capture shows. A MAD's header is in the event's fields, as in a trace.
type Packet struct {
	Frame    int // counted from 1, as packet analysers do
	From, To Node
	Opcode   uint8
	DestQP   uint32
	PSN      uint32
	// Ack is what a DataPacket says about the packets of the other direction.
	Ack Ack
	NAK ib.NAKCode // if Ack is AckNAK
	// CM is the body of a connection manager's message, unless the capture cut it off.
	CM *CMBody
}

// Ack sorts the packets of a reliable connection.
type Ack uint8

// The sorts.
const (
	AckNone Ack = iota // a request
	AckOK
	AckRNR
	AckNAK
)

// CMBody is a decoded message of the connection manager. Each message has only some of the fields.
// Timeouts are exponents: 4.096 µs × 2^n.
type CMBody struct {
	Message           ib.CMMessage
	LocalID, RemoteID uint32 // a SIDR's request id is its LocalID

	ServiceID          uint64
	QPN, StartingPSN   uint32
	QKey               uint32
	PKey               uint16
	MTU                int // bytes
	ResponderResources uint8
	InitiatorDepth     uint8
	RetryCount         uint8
	RNRRetryCount      uint8
	MaxCMRetries       uint8
	AckTimeout         uint8
	LocalCMTimeout     uint8
	RemoteCMTimeout    uint8
	ServiceTimeout     uint8 // of an MRA
	TargetAckDelay     uint8 // of a REP
	Reason             ib.RejectReason
	SIDRStatus         ib.SIDRStatus

	// Client and Server come from rdma_cm's address header and the service id.
	Client, Server netip.AddrPort
	// PrivateData is the application's, without that header and without trailing zeros.
	PrivateData []byte
}
