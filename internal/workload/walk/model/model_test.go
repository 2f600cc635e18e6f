package model

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"rdmascope/internal/ib"
)

// at is a call from one moment to another.
func at(begin, end Moment, action Action, errno unix.Errno) Call {
	return Call{Span: Span{begin, end}, Action: action, Errno: errno}
}

func event(moment Moment, kind ib.CMEvent, status int) Event {
	return Event{Span: Span{moment, moment + 1}, Kind: kind, UID: 1, Status: status}
}

// wantViolation takes "" for none.
func wantViolation(t *testing.T, name string, err error, want string) {
	t.Helper()
	violation, violated := errors.AsType[*Violation](err)
	if want == "" && err != nil || want != "" && (!violated || !strings.Contains(violation.Seen, want)) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func TestTheHistoryOfAnID(t *testing.T) {
	resolved := []Call{at(1, 2, Resolve, 0)}
	for name, c := range map[string]struct {
		calls    []Call
		events   []Event
		reported uint32
		unsteady bool
		want     string
	}{
		"listen wins against bind":          {calls: []Call{at(1, 4, Bind, unix.EINVAL), at(2, 3, Listen, 0)}},
		"bind wins against listen":          {calls: []Call{at(2, 3, Bind, 0), at(1, 4, Listen, 0)}},
		"bind after listen":                 {calls: []Call{at(1, 2, Listen, 0), at(3, 4, Bind, 0)}, want: "allows bind [3-4]"},
		"two binds win":                     {calls: []Call{at(1, 3, Bind, 0), at(2, 4, Bind, 0)}, want: "allows bind"},
		"two binds lose":                    {calls: []Call{at(1, 3, Bind, unix.EINVAL), at(2, 4, Bind, unix.EINVAL)}, want: "allows bind EINVAL"},
		"a failed bind leaves it idle":      {calls: []Call{at(1, 2, Bind, unix.EADDRINUSE), at(3, 4, Bind, 0)}},
		"a failed bind leaves it bound":     {calls: []Call{at(1, 2, Bind, unix.EADDRINUSE), at(3, 4, Bind, unix.EINVAL)}, want: "allows bind EINVAL"},
		"an odd error":                      {calls: []Call{at(1, 2, Bind, unix.EFAULT)}, want: "allows bind EFAULT"},
		"a route before the event":          {calls: append(resolved, at(3, 4, ResolveRoute, unix.EINVAL), at(5, 6, ResolveRoute, 0))},
		"no route after the event":          {calls: append(resolved, at(5, 6, ResolveRoute, unix.EINVAL)), events: []Event{event(3, ib.EventAddrResolved, 0)}, want: "allows resolve-route EINVAL"},
		"a connect without a route":         {calls: append(resolved, at(3, 4, Connect, 0)), want: "allows connect"},
		"one of two destroys wins":          {calls: []Call{at(1, 4, Destroy, 0), at(2, 3, Destroy, unix.ENOENT)}},
		"two destroys win":                  {calls: []Call{at(1, 4, Destroy, 0), at(2, 3, Destroy, 0)}, want: "allows destroy"},
		"a stale handle works":              {calls: []Call{at(1, 2, Destroy, 0), at(3, 4, Use, 0)}, want: "allows use"},
		"a call misses a moving id":         {calls: []Call{at(1, 4, Migrate, 0), at(2, 3, Use, unix.EINVAL)}},
		"a call misses an id at rest":       {calls: []Call{at(1, 2, Migrate, 0), at(3, 4, Use, unix.EINVAL)}, want: "allows use EINVAL"},
		"an event twice":                    {calls: resolved, events: []Event{event(3, ib.EventAddrResolved, 0), event(5, ib.EventAddrResolved, 0)}, want: "got 2 of"},
		"an event without a cause":          {events: []Event{event(3, ib.EventAddrError, -19)}, want: "where it can get 0"},
		"an error without a status":         {calls: resolved, events: []Event{event(3, ib.EventAddrError, 0)}, want: "with status 0"},
		"an event during the destruction":   {calls: append(resolved, at(3, 6, Destroy, 0)), events: []Event{event(4, ib.EventAddrResolved, 0)}, reported: 1},
		"an event after the destruction":    {calls: append(resolved, at(3, 4, Destroy, 0)), events: []Event{event(5, ib.EventAddrResolved, 0)}, want: "after its destruction"},
		"an event that is not counted":      {calls: append(resolved, at(5, 6, Destroy, 0)), events: []Event{event(3, ib.EventAddrResolved, 0)}, want: "counted 0 events, but 1"},
		"a removal":                         {calls: append(resolved, at(5, 6, Use, unix.ENXIO)), events: []Event{event(3, ib.EventDeviceRemoval, 0)}, unsteady: true},
		"a removal of a device that stays":  {calls: resolved, events: []Event{event(3, ib.EventDeviceRemoval, 0)}, want: "allows DEVICE_REMOVAL"},
		"a route on a device that has gone": {calls: append(resolved, at(5, 6, ResolveRoute, 0)), events: []Event{event(3, ib.EventDeviceRemoval, 0)}, unsteady: true, want: "allows resolve-route"},
	} {
		cm := CM{IDs: []*ID{{Name: "i0", UIDs: []uint64{1}, Calls: c.calls, Reported: c.reported}}, Events: c.events, Unsteady: c.unsteady}
		wantViolation(t, name, cm.Judge(), c.want)
	}
}

func TestAStaleHandleMayReachItsHeir(t *testing.T) {
	old := &ID{Handle: 7, Calls: []Call{at(1, 2, Destroy, 0), at(1, 6, Bind, 0)}}
	heir := &ID{Handle: 7, Born: 3, Calls: []Call{at(7, 8, Bind, unix.EINVAL)}}
	cm := CM{IDs: []*ID{old, heir}}
	wantViolation(t, "the same handle", cm.Judge(), "")
	heir.Handle++
	wantViolation(t, "another handle", cm.Judge(), "allows bind EINVAL")
}

func TestAResolutionOwesAnEvent(t *testing.T) {
	id := &ID{UIDs: []uint64{1}, Calls: []Call{at(1, 2, Resolve, 0)}}
	cm := CM{IDs: []*ID{id}}
	wantViolation(t, "before it", cm.Owed(id), "never got")
	cm.Events = []Event{event(3, ib.EventAddrResolved, 0)}
	wantViolation(t, "after it", cm.Owed(id), "")
	id.Calls = append(id.Calls, at(5, 6, ResolveRoute, 0))
	wantViolation(t, "the route", cm.Owed(id), "ROUTE_RESOLVED")
	id.Calls = append(id.Calls, at(7, 8, Destroy, 0))
	wantViolation(t, "destroyed", cm.Owed(id), "")
}

func TestTheHistoryOfAQP(t *testing.T) {
	fail, reset := ModifyTo(ib.QPStateError), ModifyTo(ib.QPStateReset)
	for name, c := range map[string]struct {
		calls []Call
		want  string
	}{
		"a query before a change":  {calls: []Call{at(10, 13, fail, 0), at(11, 12, QueryGives(ib.QPStateRTS), 0)}},
		"a change that is lost":    {calls: []Call{at(10, 11, fail, 0), at(12, 13, QueryGives(ib.QPStateRTS), 0)}, want: "allows query gives RTS"},
		"it fails by itself":       {calls: []Call{at(10, 11, QueryGives(ib.QPStateError), 0)}},
		"RTS from ERR":             {calls: []Call{at(10, 11, fail, 0), at(12, 13, ModifyTo(ib.QPStateRTS), 0)}, want: "allows modify to RTS"},
		"a reset is refused":       {calls: []Call{at(10, 11, reset, unix.EINVAL)}, want: "allows modify to RESET EINVAL"},
		"a query meets a destroy":  {calls: []Call{at(10, 15, Destroy, 0), at(11, 12, QueryGives(0), unix.EBUSY), at(13, 14, QueryGives(0), unix.EINVAL)}},
		"a query misses a live QP": {calls: []Call{at(10, 11, QueryGives(0), unix.EINVAL)}, want: "EINVAL"},
		"two changes at once":      {calls: []Call{at(10, 13, fail, 0), at(11, 12, reset, 0), at(14, 15, QueryGives(ib.QPStateRTS), 0)}},
	} {
		started := []Call{at(1, 2, ModifyTo(ib.QPStateInit), 0), at(3, 4, ModifyTo(ib.QPStateRTR), 0), at(5, 6, ModifyTo(ib.QPStateRTS), 0)}
		wantViolation(t, name, JudgeQP("a", append(started, c.calls...)), c.want)
	}
}

// traffic is a ledger with a read, a write and a receive, whose data has all arrived.
type traffic struct {
	Ledger
	read, written, message, guard []byte
}

func newTraffic() *traffic {
	r := &traffic{read: make([]byte, 600), written: make([]byte, 10), message: make([]byte, 300), guard: make([]byte, 4)}
	r.Post(Work{What: "read", Target: r.read, Guard: r.guard, Start: 5, Arrives: true})
	r.Post(Work{What: "write", Target: r.written, Start: 9})
	r.Post(Work{What: "receive", Target: r.message, Queue: Queue{Receives: true}})
	Fill(r.read, 5)
	Fill(r.written, 9)
	Fill(r.message[:260], StartOfMessage(260))
	return r
}

func TestTheLedger(t *testing.T) {
	all := []Completion{{ID: 3, Length: 260}, {ID: 1}, {ID: 2}}
	flushed := []Completion{{ID: 2, Status: ib.WCFlushed}}
	for name, c := range map[string]struct {
		change      func(*traffic)
		completions []Completion
		want        string
	}{
		"all is well":              {nil, all, ""},
		"a completion twice":       {nil, append(all, Completion{ID: 1}), "completed twice on a healthy pair"},
		"one of nothing":           {nil, []Completion{{ID: 0}}, "not outstanding"},
		"one after a reset":        {func(r *traffic) { r.Void = true }, []Completion{{ID: 0}}, ""},
		"out of order":             {nil, []Completion{{ID: 2}}, "before an earlier"},
		"one is lost":              {nil, all[:2], "(write) never completed"},
		"a failure without reason": {nil, flushed, "failed with WR_FLUSH_ERR"},
		"a failure with one":       {func(r *traffic) { r.Disturbed = true }, flushed, ""},
		"a wrong byte":             {func(r *traffic) { r.read[599]++; r.Disturbed = true }, all, "byte 599"},
		"a write that is lost":     {func(r *traffic) { clear(r.written) }, all, "did not arrive"},
		"a length too short":       {nil, []Completion{{ID: 3, Length: 259}}, "says 259 bytes"},
		"a length too long":        {nil, []Completion{{ID: 3, Length: 301}}, "says 301 bytes"},
		"an overrun":               {func(r *traffic) { r.guard[0] = 1 }, all, "beyond its buffer"},
	} {
		r := newTraffic()
		if c.change != nil {
			c.change(r)
		}
		var err error
		for _, completion := range c.completions {
			_, failure := r.Complete(completion)
			err = errors.Join(err, failure)
		}
		wantViolation(t, name, errors.Join(err, r.Owed(r.Len()), r.Close()), c.want)
	}
}
