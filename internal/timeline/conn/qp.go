package conn

import (
	"syscall"
	"time"

	"rdmascope/internal/driver"
	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// QP is a queue pair from the first change that a source shows until it is reset or destroyed.
type QP struct {
	Source *Source
	Device string
	Port   opt.Value[uint32]
	Number uint32
	Type   ib.QPType
	// Task and Time are those of the last change to Settings, or of the one that was refused.
	Task     event.Task
	Time     time.Duration
	State    opt.Value[ib.QPState]
	Settings ib.QPSettings
	// Refused is the last change, if the kernel refused it.
	Refused *RefusedChange
	// Ended is set once the QP has been reset or destroyed, after which its number can be another's.
	Ended bool

	end *End
}

// RefusedChange is a call of modify_qp that failed.
type RefusedChange struct {
	State    opt.Value[ib.QPState]
	Settings ib.QPSettings
	Errno    syscall.Errno
}

// Connection is the one that uses the QP. It is nil for a QP that was connected without rdma_cm.
func (q *QP) Connection() *Connection { return q.end.Connection() }

// Driver is guessed from the device's name, because a trace says no more. It is empty if the name gives no hint.
func (q *QP) Driver() string { return driver.FromDeviceName(q.Device).Name }

func (q *QP) tellsSomething() bool { return q.Settings != ib.QPSettings{} || q.Refused != nil }

type qpKey struct {
	device string
	number uint32
}

// QPTracker follows the kprobe events about QPs. It holds a bounded number, since the event of a QP's
// destruction can be lost. The zero value is ready for use.
type QPTracker struct {
	// Began is called for each new QP, and Changed after each change to its settings or refusal of one.
	Began, Changed func(*QP)
	// Queried is called with the answer to each query.
	Queried func(*QP)

	alive   map[qpKey]*QP
	pending map[int32]qpCall // by thread
}

// qpCall is a call whose return has not been seen yet.
type qpCall struct {
	kind event.Kind
	QP
}

// Add takes the next event. It is an event.Sink.
func (t *QPTracker) Add(e *event.Event) {
	if t.alive == nil {
		t.alive, t.pending = map[qpKey]*QP{}, map[int32]qpCall{}
	}
	switch e.Kind {
	case event.QPModify, event.QPQuery:
		makeRoom(t.pending, maxKeys, func(call qpCall) time.Duration { return call.Time })
		t.pending[e.Task.PID] = qpCall{e.Kind, QP{
			Device: e.Device, Number: uint32(e.Uint(event.QPNum)), Type: ib.QPType(e.Uint(event.QPType)), Task: e.Task, Time: e.Time,
			Port: opt.Value[uint32]{V: uint32(e.Uint(event.Port)), OK: e.Has(event.Port)}, State: stateIn(e), Settings: e.QPSettings(),
		}}
	case event.QPModified:
		if call, ok := t.returned(e, event.QPModify); ok {
			t.apply(&call, e.Int(event.Result))
		}
	case event.QPQueried:
		if call, ok := t.returned(e, event.QPQuery); ok && e.Int(event.Result) == 0 && t.Queried != nil {
			call.State, call.Settings = stateIn(e), e.QPSettings()
			t.Queried(&call)
		}
	case event.QPDestroy:
		t.retire(qpKey{e.Device, uint32(e.Uint(event.QPNum))})
	case event.Lost:
		clear(t.pending) // the next return may be another call's
	}
}

func stateIn(e *event.Event) opt.Value[ib.QPState] {
	return opt.Value[ib.QPState]{V: ib.QPState(e.Uint(event.QPState)), OK: e.Has(event.QPState)}
}

func (t *QPTracker) returned(e *event.Event, from event.Kind) (QP, bool) {
	call, ok := t.pending[e.Task.PID]
	delete(t.pending, e.Task.PID)
	return call.QP, ok && call.kind == from
}

func (t *QPTracker) retire(key qpKey) {
	if q := t.alive[key]; q != nil {
		q.Ended = true
		delete(t.alive, key)
	}
}

func (t *QPTracker) apply(change *QP, result int32) {
	key := qpKey{change.Device, change.Number}
	q := t.alive[key]
	if result == 0 && change.State == opt.Of(ib.QPStateReset) {
		t.retire(key)
		return
	}
	if q != nil && result == 0 && change.State == opt.Of(ib.QPStateInit) && q.State.V > ib.QPStateInit {
		t.retire(key) // its end was among lost events
		q = nil
	}
	if q == nil {
		makeRoom(t.alive, maxQPs, func(q *QP) time.Duration { return q.Time })
		q = &QP{Device: change.Device, Number: change.Number, Type: change.Type, Task: change.Task, Time: change.Time}
		t.alive[key] = q
		if t.Began != nil {
			t.Began(q)
		}
	}
	if result != 0 {
		q.Refused = &RefusedChange{change.State, change.Settings, syscall.Errno(-result)}
	} else {
		q.Port, q.State = change.Port.Or(q.Port), change.State.Or(q.State)
		if change.Settings == (ib.QPSettings{}) {
			return
		}
		q.Settings, q.Refused = change.Settings.Or(q.Settings), nil
	}
	q.Task, q.Time = change.Task, change.Time
	if t.Changed != nil {
		t.Changed(q)
	}
}

// tie gives an end the QP that has its number. Without its device, the number must be that of only one.
func (t *QPTracker) tie(end *End) {
	if end.QP != nil {
		return
	}
	found := t.alive[qpKey{end.Device, end.QPN.V}]
	if end.Device == "" {
		for key, q := range t.alive {
			if key.number != end.QPN.V {
				continue
			} else if found != nil {
				return
			}
			found = q
		}
	}
	if found != nil {
		end.QP, found.end = found, end
	}
}
