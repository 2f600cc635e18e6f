package verbs

import (
	"syscall"
	"unsafe"

	"rdmascope/internal/ib"

	"github.com/ebitengine/purego"
)

// CreateCompletionChannel makes a completion channel.
func (c *Context) CreateCompletionChannel() (*CompletionChannel, error) {
	return made[CompletionChannel](libibverbs.create("ibv_create_comp_channel", at(c)))
}

// FD is readable when Take has a notification.
func (ch *CompletionChannel) FD() int { return int(ch.fd) }

// Take waits for one notification and acknowledges it.
func (ch *CompletionChannel) Take() error {
	var cq, cqContext uintptr
	if err := libibverbs.call("ibv_get_cq_event", at(ch), uintptr(unsafe.Pointer(&cq)), uintptr(unsafe.Pointer(&cqContext))); err != nil {
		return err
	}
	_ = libibverbs.call("ibv_ack_cq_events", cq, 1) // returns nothing
	return nil
}

// Destroy closes the channel.
func (ch *CompletionChannel) Destroy() error {
	return libibverbs.call("ibv_destroy_comp_channel", at(ch))
}

// CreateCQ makes a completion queue that notifies through ch, unless that is nil.
func (c *Context) CreateCQ(depth int, ch *CompletionChannel) (*CQ, error) {
	return made[CQ](libibverbs.create("ibv_create_cq", at(c), uintptr(depth), 0, at(ch), 0))
}

// Destroy frees the completion queue.
func (cq *CQ) Destroy() error { return libibverbs.call("ibv_destroy_cq", at(cq)) }

// The calls of the data path are inline functions in C, which go through the provider's table.

// Arm asks for a notification of the next completion.
func (cq *CQ) Arm() error { return callAt(cq.context.notifyCQ, "ibv_req_notify_cq", at(cq), 0) }

// Poll takes a completion, if there is one.
func (cq *CQ) Poll() (completion Completion, found bool, err error) {
	n, _, _ := purego.SyscallN(cq.context.pollCQ, at(cq), 1, uintptr(unsafe.Pointer(&completion)))
	if int32(n) < 0 {
		return completion, false, &CallError{Call: "ibv_poll_cq", Errno: syscall.EIO}
	}
	return completion, int32(n) > 0, nil
}

// Buffer is a part of a memory region.
type Buffer struct {
	MR    *MR
	Bytes []byte
}

func (b Buffer) entry() *scatterEntry {
	return &scatterEntry{address: uint64(at(&b.Bytes[0])), length: uint32(len(b.Bytes)), lkey: b.MR.LKey}
}

// Remote is a peer's memory.
type Remote struct {
	Address uint64
	Key     uint32
}

// Remote is how a peer names this buffer.
func (b Buffer) Remote() Remote { return Remote{Address: b.entry().address, Key: b.MR.RKey} }

// PostRecv offers a buffer for a message.
func (qp *QP) PostRecv(id uint64, buffer Buffer) error {
	request := recvRequest{id: id, entries: buffer.entry(), count: 1}
	var refused uintptr
	return callAt(qp.context.postRecv, "ibv_post_recv", at(qp), uintptr(unsafe.Pointer(&request)), uintptr(unsafe.Pointer(&refused)))
}

// Post starts an operation on a connected QP. A Send has no use for remote.
func (qp *QP) Post(id uint64, opcode Opcode, buffer Buffer, remote Remote) error {
	return qp.post(sendRequest{id: id, entries: buffer.entry(), count: 1, opcode: opcode, target: remote.Address, key: remote.Key})
}

// PostDatagram sends to a service that a lookup has found.
func (qp *QP) PostDatagram(id uint64, buffer Buffer, ah *AH, service Service) error {
	return qp.post(sendRequest{id: id, entries: buffer.entry(), count: 1, opcode: Send, target: uint64(at(ah)), key: service.QP, qkey: service.QKey})
}

func (qp *QP) post(request sendRequest) error {
	var refused uintptr
	return callAt(qp.context.postSend, "ibv_post_send", at(qp), uintptr(unsafe.Pointer(&request)), uintptr(unsafe.Pointer(&refused)))
}

// State asks for a QP's state, which is all that some drivers will tell.
func (qp *QP) State() (ib.QPState, error) {
	const stateOnly = 1 // IBV_QP_STATE
	var attr QPAttr
	var created qpInitAttr
	err := libibverbs.call("ibv_query_qp", at(qp), uintptr(unsafe.Pointer(&attr)), stateOnly, uintptr(unsafe.Pointer(&created)))
	return ib.QPState(attr.State), err
}

// Query asks what a connected QP is set to.
func (qp *QP) Query() (attr QPAttr, err error) {
	var created qpInitAttr
	err = libibverbs.call("ibv_query_qp", at(qp), uintptr(unsafe.Pointer(&attr)), connectedAttrs, uintptr(unsafe.Pointer(&created)))
	return attr, err
}
