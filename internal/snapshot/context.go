package snapshot

import (
	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// QPContext is an adapter's own view of a QP. Package driver decodes it from the QP's DriverData.
type QPContext struct {
	ib.QPSettings
	QPProgress
	// SendCQ and ReceiveCQ are the adapter's numbers, as in CQContext.Number. They differ from netlink's cqn.
	SendCQ    opt.Value[uint32] `json:"send_cq,omitzero"`
	ReceiveCQ opt.Value[uint32] `json:"receive_cq,omitzero"`
}

// QPProgress is the part of a QP's context that changes as it works.
type QPProgress struct {
	RetriesLeft    opt.Value[uint8]  `json:"retries_left,omitzero"`
	RNRRetriesLeft opt.Value[uint8]  `json:"rnr_retries_left,omitzero"`
	NextSendPSN    opt.Value[uint32] `json:"next_send_psn,omitzero"`
	LastAckedPSN   opt.Value[uint32] `json:"last_acked_psn,omitzero"`
	NextReceivePSN opt.Value[uint32] `json:"next_receive_psn,omitzero"`
	// Unacknowledged counts the packets between LastAckedPSN and NextSendPSN.
	Unacknowledged opt.Value[uint32] `json:"unacknowledged,omitzero"`

	Send    opt.Value[WorkQueue] `json:"send_queue,omitzero"`
	Receive opt.Value[WorkQueue] `json:"receive_queue,omitzero"`
	// AwaitsCompletion is for a driver that keeps finished sends in the queue until a later one is signaled. It says
	// whether a signaled send is known to be unfinished.
	AwaitsCompletion opt.Value[bool] `json:"awaits_completion,omitzero"`
	// Flushed is set if the driver has completed all work with errors.
	Flushed bool `json:"flushed,omitempty"`
}

// HasSendsPending reports whether the QP has sends that the adapter has not finished.
func (p *QPProgress) HasSendsPending() bool {
	if p.AwaitsCompletion.OK {
		return p.AwaitsCompletion.V
	}
	return p.Send.V.Outstanding > 0 || p.Unacknowledged.V > 0
}

// QueueUnit is what a queue's indexes count.
type QueueUnit string

// The units.
const (
	// Blocks are mlx5's basic blocks of 64 bytes. A work request takes one or more.
	Blocks      QueueUnit = "block"
	Requests    QueueUnit = "request"
	Completions QueueUnit = "completion"
)

// WorkQueue is a send, receive or completion queue of an adapter.
type WorkQueue struct {
	Unit        QueueUnit `json:"unit"`
	Outstanding uint32    `json:"outstanding"`
	Capacity    uint32    `json:"capacity"`
	// Producer and Consumer wrap, at a value that depends on the driver.
	Producer uint32 `json:"producer"`
	Consumer uint32 `json:"consumer"`
}

// CQStatus says whether a CQ works.
type CQStatus string

// The statuses.
const (
	CQWorking     CQStatus = "ok"
	CQOverflowed  CQStatus = "overflow"
	CQWriteFailed CQStatus = "write-failed"
	CQFailed      CQStatus = "error"
)

// CQContext is an adapter's own view of a CQ.
type CQContext struct {
	// Number is the adapter's number for it.
	Number opt.Value[uint32] `json:"number,omitzero"`
	Status CQStatus          `json:"status,omitempty"`
	// Queue counts the completions that have not been polled. A driver that tells only how far they have been polled
	// sets Consumer instead.
	Queue    opt.Value[WorkQueue] `json:"queue,omitzero"`
	Consumer opt.Value[uint32]    `json:"consumer,omitzero"`
}
