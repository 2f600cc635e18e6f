package verbs

import (
	"syscall"
	"unsafe"
)

// AsyncFD is readable when TakeAsyncEvent has an event.
func (c *Context) AsyncFD() int { return int(c.asyncFD) }

// TakeAsyncEvent waits for an event of the device, and reports whether it is the fatal one.
func (c *Context) TakeAsyncEvent() (fatal bool, err error) {
	var event asyncEvent
	if err := libibverbs.call("ibv_get_async_event", at(c), uintptr(unsafe.Pointer(&event))); err != nil {
		return false, err
	}
	_ = libibverbs.call("ibv_ack_async_event", uintptr(unsafe.Pointer(&event))) // returns nothing
	return event.kind == deviceFatal, nil
}

// QPType is the service of a QP that is made without rdma_cm.
type QPType uint32

// The types.
const (
	Reliable  QPType = reliableQP
	RawPacket QPType = 8
)

// CreateQP makes a QP that is connected to nothing.
func (pd *PD) CreateQP(kind QPType, cq *CQ) (*QP, error) {
	attr := qpInitAttr{sendCQ: cq, recvCQ: cq, sendRequests: 1, recvRequests: 1, sendEntries: 1, recvEntries: 1, qpType: uint32(kind)}
	return made[QP](libibverbs.create("ibv_create_qp", at(pd), uintptr(unsafe.Pointer(&attr))))
}

// Destroy frees a QP that PD.CreateQP made.
func (qp *QP) Destroy() error { return libibverbs.call("ibv_destroy_qp", at(qp)) }

// Flow is a steering rule.
type Flow struct {
	context *Context
	address uintptr
}

// extension gives the table that libibverbs keeps in front of every context that it opens.
func (c *Context) extension() *contextExtension {
	return foreign[contextExtension](at(c) - unsafe.Sizeof(contextExtension{}))
}

// CreateFlow steers the frames for one MAC address to a RawPacket QP.
func (qp *QP) CreateFlow(port uint8, mac [6]byte) (*Flow, error) {
	rule := ethernetRule{flowAttr{size: uint16(unsafe.Sizeof(ethernetRule{})), specs: 1, port: port}, ethernetSpec{
		kind: ethernetSpecKind, size: uint16(unsafe.Sizeof(ethernetSpec{})), destination: mac, destinationMask: [6]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
	}}
	address, errno := uintptr(0), syscall.EOPNOTSUPP
	if create := qp.context.extension().createFlow; create != 0 {
		address, errno = invoke(create, isNull, at(qp), uintptr(unsafe.Pointer(&rule)))
	}
	if address == 0 {
		return nil, &CallError{Call: "ibv_create_flow", Errno: errno}
	}
	return &Flow{qp.context, address}, nil
}

// Destroy removes the rule.
func (f *Flow) Destroy() error {
	return callAt(f.context.extension().destroyFlow, "ibv_destroy_flow", f.address)
}
