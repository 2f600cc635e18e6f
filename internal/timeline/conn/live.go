package conn

import (
	"slices"
	"time"

	"rdmascope/internal/event"
)

// Live follows a running trace. It reports each connection once it has turned out, and forgets it once it is over.
type Live struct {
	// Resolved is called once for each connection.
	Resolved func(*Connection)
	// Broke, if set, is called if a connection that was reported as established then ends abnormally.
	Broke func(*Connection)

	tracker  *tracker
	reported int
}

// liveState is kept in each end of a connection.
type liveState struct {
	id     int // 0 until reported
	judged int // the connection's number of steps at that time
	broke  bool
	failed bool
}

func (s *liveState) inherit(other liveState) {
	s.id, s.broke, s.failed, s.judged = max(s.id, other.id), s.broke || other.broke, s.failed || other.failed, 0
}

const (
	// settleTime lets the other end on this host catch up, so that a report is complete.
	settleTime = 100 * time.Millisecond
	// lingerTime keeps a destroyed connection for the answer to its last message.
	lingerTime = 2 * time.Second
	// orphanTime is longer than any resending. It ends what no cm_id_destroy will.
	orphanTime = 5 * time.Minute
)

// Add takes the next event. It is an event.Sink.
func (l *Live) Add(e *event.Event) {
	if l.tracker == nil {
		l.tracker = newTracker("live")
	}
	l.tracker.add(e)
}

// Latest is the connection of the event just added, or nil. Only its addresses and ends are filled in.
func (l *Live) Latest() *Connection {
	if l.tracker == nil || l.tracker.latest == nil {
		return nil
	}
	c := l.tracker.connectionOf(l.tracker.latest)
	c.findAddresses()
	return c
}

// Advance says that all events up to now have been added.
func (l *Live) Advance(now time.Duration) {
	t := l.tracker
	if t == nil {
		return
	}
	t.source.Last, t.stray = max(t.source.Last, now), nil
	t.claimRequestsByTime(func(server *End) bool { return server.destroyed || server.failed() != nil })
	for _, end := range t.ends {
		if end.fusedInto == nil && !end.forgotten && end.leads() {
			l.review(end, now)
		}
	}
	t.ends = slices.DeleteFunc(t.ends, func(e *End) bool { return e.fusedInto != nil || e.forgotten })
	const maxThreads = 4096
	if len(t.threads) > maxThreads {
		for pid, th := range t.threads {
			if th.seen < now-lingerTime {
				delete(t.threads, pid)
			}
		}
	}
}

func (l *Live) review(end *End, now time.Duration) {
	steps, quiet, destroyed, named := 0, now, true, false
	for _, e := range [...]*End{end, end.peer} {
		if e != nil {
			steps, quiet = steps+len(e.Steps), min(quiet, now-e.last().Time)
			destroyed, named = destroyed && (e.destroyed || !e.CMID.OK), named || e.CMID.OK
		}
	}
	over := destroyed && (quiet > orphanTime || quiet > lingerTime && (named || end.live.failed))
	if over || quiet >= settleTime && steps != end.live.judged {
		l.report(l.tracker.connectionOf(end), over || destroyed && named)
		end.live.judged = steps
	}
	if over {
		l.tracker.forget(end.peer)
		l.tracker.forget(end)
	}
}

func (l *Live) report(c *Connection, final bool) {
	if !c.substantial() {
		return
	}
	var state liveState
	for _, e := range c.Ends() {
		state.inherit(e.live)
	}
	c.judge()
	switch c.ID = state.id; {
	case state.id == 0 && (final || c.Outcome != Incomplete):
		l.reported++
		c.ID, state = l.reported, liveState{id: l.reported, broke: c.Ending.Abnormal(), failed: c.Outcome.Failed()}
		l.Resolved(c)
	case state.id != 0 && !state.broke && !state.failed && (c.Ending.Abnormal() || c.Outcome.Failed()):
		if state.broke = true; l.Broke != nil {
			l.Broke(c)
		}
	}
	for _, e := range c.Ends() {
		e.live = state
	}
}

// Finish reports the connections that have not turned out yet.
func (l *Live) Finish() {
	if l.tracker != nil {
		for _, c := range l.tracker.finish() {
			l.report(c, true)
		}
	}
}

// Tracked counts the ends that are still held.
func (l *Live) Tracked() int {
	if l.tracker == nil {
		return 0
	}
	return len(l.tracker.ends)
}

func (t *tracker) forget(end *End) {
	if end == nil {
		return
	}
	end.forgotten = true
	deleteIf(t.byCMID, end.CMID.V, end)
	deleteIf(t.byAddress, addressPair{end.Local, end.Remote}, end)
	deleteIf(t.byLocal, end.LocalID.V, end)
	for _, id := range append(end.aliases, end.RemoteID.V) {
		deleteIf(t.byRemote, id, end)
	}
}

// deleteIf leaves a key that a newer end has taken over.
func deleteIf[K comparable](ends map[K]*End, key K, end *End) {
	if ends[key] == end {
		delete(ends, key)
	}
}
