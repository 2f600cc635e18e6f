package ib

import "slices"

// CMState is a state of the InfiniBand connection manager: enum ib_cm_state in include/rdma/ib_cm.h.
type CMState uint8

// The states.
const (
	CMIdle CMState = iota
	CMListen
	CMReqSent
	CMReqReceived
	CMMRAReqSent
	CMMRAReqReceived
	CMRepSent
	CMRepReceived
	CMMRARepSent
	CMMRARepReceived
	CMEstablished
	CMDreqSent
	CMDreqReceived
	CMTimewait
	CMSIDRReqSent
	CMSIDRReqReceived
)

var cmStateNames = []string{
	"IDLE", "LISTEN", "REQ_SENT", "REQ_RCVD", "MRA_REQ_SENT", "MRA_REQ_RCVD", "REP_SENT", "REP_RCVD", "MRA_REP_SENT",
	"MRA_REP_RCVD", "ESTABLISHED", "DREQ_SENT", "DREQ_RCVD", "TIMEWAIT", "SIDR_REQ_SENT", "SIDR_REQ_RCVD",
}

func (s CMState) String() string { return nameIn(cmStateNames, int(s), "state") }

// LAPState is the state of an alternate path change: enum ib_cm_lap_state.
type LAPState uint8

var lapStateNames = []string{"LAP_UNINIT", "LAP_IDLE", "LAP_SENT", "LAP_RCVD", "MRA_LAP_SENT", "MRA_LAP_RCVD"}

func (s LAPState) String() string { return nameIn(lapStateNames, int(s), "state") }

// CMMessage is a message of the connection manager, numbered by its MAD attribute.
type CMMessage uint8

// The messages.
const (
	MsgREQ CMMessage = 0x10 + iota
	MsgMRA
	MsgREJ
	MsgREP
	MsgRTU
	MsgDREQ
	MsgDREP
	MsgSIDRReq
	MsgSIDRRep
	MsgLAP
	MsgAPR
)

var cmMessageNames = []string{"REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP", "SIDR_REQ", "SIDR_REP", "LAP", "APR"}

func (m CMMessage) String() string { return nameIn(cmMessageNames, int(m)-int(MsgREQ), "message") }

// CMMessageOf gives the message that an attribute of the CM class stands for.
func CMMessageOf(attribute uint16) (CMMessage, bool) {
	return CMMessage(attribute), attribute >= uint16(MsgREQ) && attribute <= uint16(MsgAPR)
}

// Answers reports whether m ends the wait for an answer to request. An MRA only prolongs it.
func (m CMMessage) Answers(request CMMessage) bool {
	switch request {
	case MsgREQ:
		return m == MsgREP || m == MsgREJ
	case MsgREP:
		return m == MsgRTU || m == MsgREJ
	case MsgDREQ, MsgSIDRReq, MsgLAP:
		return m == request+1
	}
	return false
}

// AwaitsAnswer reports whether m is resent until something answers it.
func (m CMMessage) AwaitsAnswer() bool {
	return slices.Contains([]CMMessage{MsgREQ, MsgREP, MsgDREQ, MsgSIDRReq, MsgLAP}, m)
}

var rejectSymbols = []string{
	1: "NO_QP", "NO_EEC", "NO_RESOURCES", "TIMEOUT", "UNSUPPORTED", "INVALID_COMM_ID", "INVALID_COMM_INSTANCE",
	"INVALID_SERVICE_ID", "INVALID_TRANSPORT_TYPE", "STALE_CONN", "RDC_NOT_EXIST", "INVALID_GID", "INVALID_LID",
	"INVALID_SL", "INVALID_TRAFFIC_CLASS", "INVALID_HOP_LIMIT", "INVALID_PACKET_RATE", "INVALID_ALT_GID",
	"INVALID_ALT_LID", "INVALID_ALT_SL", "INVALID_ALT_TRAFFIC_CLASS", "INVALID_ALT_HOP_LIMIT",
	"INVALID_ALT_PACKET_RATE", "PORT_CM_REDIRECT", "PORT_REDIRECT", "INVALID_MTU", "INSUFFICIENT_RESP_RESOURCES",
	"CONSUMER_DEFINED", "INVALID_RNR_RETRY", "DUPLICATE_LOCAL_COMM_ID", "INVALID_CLASS_VERSION", "INVALID_FLOW_LABEL",
	"INVALID_ALT_FLOW_LABEL", 35: "VENDOR_OPTION_NOT_SUPPORTED",
}

// Symbol is the reason as trace events print it, such as REJ_TIMEOUT.
func (r RejectReason) Symbol() string { return "REJ_" + nameIn(rejectSymbols, int(r), "reason") }

// SIDRStatus is the answer to a datagram service lookup: enum ib_cm_sidr_status.
type SIDRStatus uint8

var sidrMeanings = []string{
	"the service was found", "nothing serves that port", "the application on the peer refused",
	"the peer has no QP to spare", "the peer redirects elsewhere", "the peer does not speak this version of the protocol",
}

// Meaning says the status in plain words.
func (s SIDRStatus) Meaning() string { return nameIn(sidrMeanings, int(s), "status") }

// NVMeRejectStatus is why an NVMe/RDMA target refused a queue: enum nvme_rdma_cm_status in include/linux/nvme-rdma.h.
type NVMeRejectStatus uint16

var nvmeRejectMeanings = []string{
	1: "the private data has the wrong length", "the record format is unknown", "the queue id is invalid",
	"the host's send queue size is invalid", "the host's receive queue size is invalid", "the target is out of resources",
	"the inbound read depth is invalid", "the outbound read depth is invalid", "the controller id is invalid",
}

// Known reports whether the status is a standard one.
func (s NVMeRejectStatus) Known() bool { return s > 0 && int(s) < len(nvmeRejectMeanings) }

// Meaning says the status in plain words.
func (s NVMeRejectStatus) Meaning() string { return nameIn(nvmeRejectMeanings, int(s), "status") }

// NAKCode is the error code of a negative acknowledgement on a reliable connection.
type NAKCode uint8

// NAKSequence asks for a resend; every other code is fatal to the connection.
const NAKSequence NAKCode = 0

var nakNames = []string{
	"PSN sequence error", "invalid request", "remote access error", "remote operational error", "invalid RD request",
}

func (c NAKCode) String() string { return nameIn(nakNames, int(c), "code") }
