package workload

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
)

const queueDepth = 4

// Endpoint is a listener or one end of a connection, with an event channel of its own.
type Endpoint struct {
	// Timeout bounds each wait.
	Timeout time.Duration

	Channel     *verbs.EventChannel
	ID          *verbs.ID
	PD          *verbs.PD
	Completions *verbs.CompletionChannel
	CQ          *verbs.CQ
	QP          *verbs.QP
	MR          *verbs.MR
	Memory      []byte

	space    verbs.PortSpace
	waiter   *waiter
	observer Observer
	// stuck is closed when a call that was given up on returns.
	stuck chan struct{}
}

// NewEndpoint prepares an endpoint, whose waits end with ctx. It has no ID until Open or Adopt.
func NewEndpoint(ctx context.Context, space verbs.PortSpace, timeout time.Duration, observer Observer) (*Endpoint, error) {
	if observer == nil {
		observer = unobserved{}
	}
	observer.Pause()
	defer observer.Resume()
	waiter, err := newWaiter(ctx)
	return &Endpoint{Timeout: timeout, space: space, waiter: waiter, observer: observer}, err
}

// Open creates its ID.
func (e *Endpoint) Open() (err error) {
	if e.Channel, err = verbs.NewEventChannel(); err == nil {
		e.ID, err = e.Channel.CreateID(e.space)
	}
	return err
}

// Adopt takes over the ID of a connect request from its listener.
func (e *Endpoint) Adopt(request verbs.Event) (err error) {
	e.ID = request.ID
	if e.Channel, err = verbs.NewEventChannel(); err != nil {
		return err
	}
	return e.ID.MoveTo(e.Channel)
}

// Backlogs. siw allocates memory for each entry, so a listener for a single client uses a short one.
const (
	ShortBacklog = 4
	longBacklog  = 1024 // the kernel's own cap
)

// BindAndListen makes id a listener. Port 0 picks a free one, which id.Source returns.
func BindAndListen(id *verbs.ID, address netip.AddrPort, backlog int) error {
	if err := id.Bind(address); err != nil {
		return err
	}
	return id.Listen(backlog)
}

// ResolveAddress finds the device that leads to destination. source may be the zero value.
func (e *Endpoint) ResolveAddress(source netip.Addr, destination netip.AddrPort) error {
	// Let the kernel time out before we do, because its error says more.
	if err := e.ID.ResolveAddress(source, destination, min(e.Timeout/2, time.Minute)); err != nil {
		return err
	}
	_, err := e.Await(ib.EventAddrResolved)
	return err
}

// ResolveRoute finds the path.
func (e *Endpoint) ResolveRoute() error {
	if err := e.ID.ResolveRoute(min(e.Timeout/2, time.Minute)); err != nil {
		return err
	}
	_, err := e.Await(ib.EventRouteResolved)
	return err
}

// CreateQP makes a QP and what it needs, with size bytes of registered Memory.
func (e *Endpoint) CreateQP(size int) (err error) {
	device := e.ID.Context()
	if device == nil {
		return errors.New("the address is on no RDMA device")
	}
	if e.PD, err = device.AllocPD(); err != nil {
		return err
	}
	if e.Completions, err = device.CreateCompletionChannel(); err != nil {
		return err
	}
	if e.CQ, err = device.CreateCQ(2*queueDepth, e.Completions); err != nil {
		return err
	}
	e.observer.Pause()
	e.Memory, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_POPULATE)
	e.observer.Resume()
	if err != nil {
		return fmt.Errorf("allocate %d bytes: %w", size, err)
	}
	if e.MR, err = e.PD.Register(e.Memory); err != nil {
		return err
	}
	e.QP, err = e.ID.CreateQP(e.space, e.PD, e.CQ, queueDepth)
	return err
}

// Connect sends the request. On siw that call can wait minutes for TCP, so it is abandoned after Timeout.
func (e *Endpoint) Connect(params verbs.Params) error {
	if _, alone := e.observer.(unobserved); !alone || !e.ID.Context().IsIWARP() {
		return e.ID.Connect(params)
	}
	var err error
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		err = e.ID.Connect(params)
	}()
	select {
	case <-returned:
		return err
	case <-e.waiter.ctx.Done():
		e.stuck = returned
		return context.Canceled
	case <-time.After(e.Timeout):
		e.stuck = returned
		return noAnswer(e.Timeout)
	}
}

// Buffer returns the i-th part of that size of its memory.
func (e *Endpoint) Buffer(i, size int) verbs.Buffer {
	return verbs.Buffer{MR: e.MR, Bytes: e.Memory[i*size : (i+1)*size]}
}

// NextEvent waits for an event.
func (e *Endpoint) NextEvent() (verbs.Event, error) {
	for {
		e.observer.Pause()
		_, err := e.waiter.first(e.Timeout, e.Channel.FD())
		e.observer.Resume()
		if err != nil {
			return verbs.Event{}, err
		}
		if event, found, err := e.Channel.Take(); found || err != nil {
			return event, err
		}
	}
}

// Await waits for an event of one kind, without an error status. Any other is a failure.
func (e *Endpoint) Await(kind ib.CMEvent) (verbs.Event, error) {
	event, err := e.NextEvent()
	if err == nil && (event.Kind != kind || event.Status != 0) {
		err = EventFailure(event)
	}
	return event, err
}

// ErrEventPending ends a wait for a completion, because an rdma_cm event is waiting.
var ErrEventPending = errors.New("an event came instead of a completion")

// NextCompletion waits for a completion, whatever its status. With orEvent, a pending event ends the wait.
func (e *Endpoint) NextCompletion(orEvent bool) (verbs.Completion, error) {
	e.observer.Pause()
	defer e.observer.Resume()
	fds := []int{e.Completions.FD()}
	if orEvent {
		fds = append(fds, e.Channel.FD())
	}
	// A completion between the poll and the arming brings no notification, hence the poll after each.
	for armed := false; ; armed = !armed {
		completion, found, err := e.CQ.Poll()
		if found || err != nil {
			return completion, err
		}
		if !armed {
			err = e.CQ.Arm()
		} else if ready, failure := e.waiter.first(e.Timeout, fds...); failure != nil {
			err = failure
		} else if ready == 0 {
			err = e.Completions.Take()
		} else {
			err = ErrEventPending
		}
		if err != nil {
			return completion, err
		}
	}
}

// Complete waits until the requests with these ids have succeeded, and returns the last completion of the last id.
func (e *Endpoint) Complete(ids ...uint64) (last verbs.Completion, err error) {
	for pending := slices.Clone(ids); len(pending) > 0; {
		completion, err := e.NextCompletion(true)
		if errors.Is(err, ErrEventPending) {
			var event verbs.Event
			if event, err = e.NextEvent(); err == nil && event.Kind != ib.EventAddrChange {
				err = EventFailure(event)
			} else if err == nil {
				continue
			}
		}
		i := slices.Index(pending, completion.ID)
		switch {
		case err != nil:
			return last, err
		case completion.Status != ib.WCSuccess:
			return last, completionFailure(completion)
		case i < 0:
			return last, &Failure{Cause: WrongData, Text: fmt.Sprintf("request %d completed, but was not outstanding", completion.ID)}
		case completion.ID == ids[len(ids)-1]:
			last = completion
		}
		pending = slices.Delete(pending, i, i+1)
	}
	return last, nil
}

// Close destroys all that it has made, and returns the first error. A destroy call that fails is tried once more, since
// the objects that come after it depend on it.
func (e *Endpoint) Close() (err error) {
	if stuck := e.stuck; stuck != nil {
		e.stuck = nil
		go func() {
			<-stuck
			_ = e.Close() // nobody is left to tell
		}()
		return nil
	}
	destroy := func(exists bool, call func() error) {
		if !exists {
			return
		}
		if failure := call(); failure != nil {
			_ = call()
			if err == nil {
				err = failure
			}
		}
	}
	destroy(e.QP != nil, e.ID.DestroyQP)
	destroy(e.MR != nil, e.MR.Destroy)
	destroy(e.CQ != nil, e.CQ.Destroy)
	destroy(e.Completions != nil, e.Completions.Destroy)
	destroy(e.PD != nil, e.PD.Destroy)
	destroy(e.ID != nil, e.ID.Destroy)
	if e.Channel != nil {
		e.Channel.Close()
	}
	e.observer.Pause()
	defer e.observer.Resume()
	if e.Memory != nil {
		_ = unix.Munmap(e.Memory) // cannot fail for a whole mapping
	}
	if e.waiter != nil {
		e.waiter.close()
	}
	*e = Endpoint{observer: e.observer}
	return err
}
