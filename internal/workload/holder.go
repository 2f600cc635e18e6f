package workload

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
)

// Holder holds an object of every kind, and a live connection, for a device to be removed under.
type Holder struct {
	device  *verbs.Context
	waiter  *waiter
	channel *verbs.EventChannel
	held    []held
	// Lacks names the objects that this device does not have.
	Lacks []string
}

type held struct {
	call    string
	destroy func() error
}

// Destroyed is the result of one destroy call.
type Destroyed struct {
	Call string `json:"call"`
	// Errno is 0 for success.
	Errno syscall.Errno `json:"errno"`
}

// Heard is what a holder was told of a removal.
type Heard struct {
	DeviceRemoval bool `json:"device_removal"`
	DeviceFatal   bool `json:"device_fatal"`
}

// Names of the destroy calls that never have an excuse for failing.
const (
	CloseDevice    = "ibv_close_device"
	DestroyChannel = "ibv_destroy_comp_channel"
)

func (h *Holder) keep(call string, destroy func() error) {
	h.held = append(h.held, held{call, destroy})
}

// Hold makes the objects, on the device that has the address.
func Hold(address netip.Addr, timeout time.Duration) (*Holder, error) {
	h := &Holder{}
	var err error
	if h.waiter, err = newWaiter(context.Background()); err != nil {
		return nil, err
	}
	client, err := h.connect(address, timeout)
	if err != nil {
		return nil, err
	}
	// A context of its own, as librdmacm never closes the one that it uses.
	if h.device, err = verbs.OpenDevice(client.ID.Context().Name()); err != nil {
		return nil, err
	}
	h.keep(CloseDevice, h.device.Close)
	return h, h.makeObjects(client)
}

func (h *Holder) connect(address netip.Addr, timeout time.Duration) (*Endpoint, error) {
	var err error
	if h.channel, err = verbs.NewEventChannel(); err != nil {
		return nil, err
	}
	newEnd := func() *Endpoint {
		return &Endpoint{Timeout: timeout, Channel: h.channel, space: verbs.Connected, waiter: h.waiter, observer: unobserved{}}
	}
	listener, client, server := newEnd(), newEnd(), newEnd()
	terms := verbs.Params{RetryCount: 6, InitiatorDepth: 1, ResponderResources: 1}
	established := func() error { _, err := client.Await(ib.EventEstablished); return err }
	for _, step := range []func() error{
		func() error { return h.createID(listener) },
		func() error { return BindAndListen(listener.ID, netip.AddrPortFrom(address, 0), ShortBacklog) },
		func() error { return h.createID(client) },
		func() error { return client.ResolveAddress(address, listener.ID.Source()) },
		client.ResolveRoute,
		func() error { return h.createQP(client) },
		func() error { return client.Connect(terms) },
		func() error {
			request, err := listener.Await(ib.EventConnectRequest)
			if server.ID = request.ID; err != nil {
				return err
			}
			h.keep("rdma_destroy_id", server.ID.Destroy)
			return h.createQP(server)
		},
		func() error { return server.ID.Accept(terms) },
		established, established, // one for each end
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return client, nil
}

func (h *Holder) createID(e *Endpoint) (err error) {
	if e.ID, err = h.channel.CreateID(verbs.Connected); err == nil {
		h.keep("rdma_destroy_id", e.ID.Destroy)
	}
	return err
}

// domain makes a PD and a CQ. The CQ has no completion channel: libibverbs will not destroy a channel whose CQ failed to
// go, which would put a second error down to the first.
func (h *Holder) domain(device *verbs.Context) (*verbs.PD, *verbs.CQ, error) {
	pd, err := device.AllocPD()
	if err != nil {
		return nil, nil, err
	}
	h.keep("ibv_dealloc_pd", pd.Destroy)
	cq, err := device.CreateCQ(2*queueDepth, nil)
	if err == nil {
		h.keep("ibv_destroy_cq", cq.Destroy)
	}
	return pd, cq, err
}

func (h *Holder) createQP(e *Endpoint) error {
	pd, cq, err := h.domain(e.ID.Context())
	if err != nil {
		return err
	}
	if e.QP, err = e.ID.CreateQP(verbs.Connected, pd, cq, queueDepth); err == nil {
		h.keep("ibv_destroy_qp", e.ID.DestroyQP)
	}
	return err
}

func (h *Holder) makeObjects(client *Endpoint) error {
	channel, err := h.device.CreateCompletionChannel()
	if err != nil {
		return err
	}
	h.keep(DestroyChannel, channel.Destroy)
	pd, cq, err := h.domain(h.device)
	if err != nil {
		return err
	}
	memory, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	mr, err := pd.Register(memory)
	if err != nil {
		return err
	}
	h.keep("ibv_dereg_mr", mr.Destroy)
	qp, err := pd.CreateQP(verbs.Reliable, cq)
	if err != nil {
		return err
	}
	h.keep("ibv_destroy_qp", qp.Destroy)
	h.holdFlow(pd, cq, client.ID.Port())
	return errors.Join(h.holdSRQ(pd), h.holdAH(pd, client.QP))
}

func (h *Holder) holdSRQ(pd *verbs.PD) error {
	if attr, err := h.device.QueryDevice(); err != nil || attr.MaxSRQ == 0 {
		h.Lacks = append(h.Lacks, "SRQ")
		return err
	}
	srq, err := pd.CreateSRQ(queueDepth)
	if err == nil {
		h.keep("ibv_destroy_srq", srq.Destroy)
	}
	return err
}

func (h *Holder) holdAH(pd *verbs.PD, connected *verbs.QP) error {
	if h.device.IsIWARP() {
		h.Lacks = append(h.Lacks, "AH")
		return nil
	}
	attr, err := connected.Query()
	if err != nil {
		return err
	}
	ah, err := pd.CreateAH(attr.Path)
	if err == nil {
		h.keep("ibv_destroy_ah", ah.Destroy)
	}
	return err
}

// holdFlow takes any refusal for a device without flows, since drivers refuse in many ways.
func (h *Holder) holdFlow(pd *verbs.PD, cq *verbs.CQ, port uint8) {
	nobodys := [6]byte{0x02, 0x72, 0x64, 0x6d, 0x61, 0x00} // locally administered, so no traffic is taken from the host
	if qp, err := pd.CreateQP(verbs.RawPacket, cq); err == nil {
		h.keep("ibv_destroy_qp", qp.Destroy)
		if flow, err := qp.CreateFlow(port, nobodys); err == nil {
			h.keep("ibv_destroy_flow", flow.Destroy)
			return
		}
	}
	h.Lacks = append(h.Lacks, "flow")
}

// Listen waits until it has heard of a removal in both ways, or nothing has come for patience.
func (h *Holder) Listen(patience time.Duration) (heard Heard) {
	for fds := []int{h.channel.FD(), h.device.AsyncFD()}; !heard.DeviceRemoval || !heard.DeviceFatal; {
		ready, err := h.waiter.first(patience, fds...)
		if err != nil {
			break
		}
		if ready == 0 {
			event, _, err := h.channel.Take()
			if heard.DeviceRemoval = heard.DeviceRemoval || event.Kind == ib.EventDeviceRemoval; err != nil {
				fds[0] = -1 // poll passes over it
			}
			continue
		}
		fatal, err := h.device.TakeAsyncEvent()
		if heard.DeviceFatal = heard.DeviceFatal || fatal; err != nil || fatal {
			fds[1] = -1
		}
	}
	return heard
}

// Release destroys everything, newest first, each with one call.
func (h *Holder) Release() (results []Destroyed) {
	for _, object := range slices.Backward(h.held) {
		result := Destroyed{Call: object.call}
		if err := object.destroy(); err != nil && (!errors.As(err, &result.Errno) || result.Errno == 0) {
			result.Errno = unix.EPROTO // it failed without saying why
		}
		results = append(results, result)
	}
	h.channel.Close()
	h.waiter.close()
	return results
}
