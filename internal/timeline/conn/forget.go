package conn

import (
	"maps"
	"net/netip"
	"slices"
	"time"
)

// A live trace forgets a connection when its ids have been destroyed. That event can be lost, so a connection is also
// forgotten once it has had no event for one of these times. If it shows up again, it is taken for one that was made
// before the trace began.
const (
	// lingerTime keeps a destroyed connection for the answer to its last message.
	lingerTime = 2 * time.Second
	// orphanTime is longer than any resending. It is for a connection that is not open, and for which no cm_id_destroy
	// is expected: it has no cm_id, or the kernel dropped events during its life.
	orphanTime = 5 * time.Minute
	// staleTime is for a connection that is not open, and for an open one during which the kernel dropped events.
	staleTime = time.Hour
	// idleTime is for an open connection, which has no events while all is well.
	idleTime = 24 * time.Hour
)

// Limits for when events come faster than they age.
const (
	// maxEnds is about 60 MB of ends. Beyond it the oldest are forgotten.
	maxEnds = 50_000
	// maxSteps is far more than a connection has with every message resent, but a peer can repeat one for ever.
	maxSteps = 1000
	// maxKeys is for the tables by thread and by address.
	maxKeys = 4096
	// maxQPs is the number of QPs that the usual adapter allows.
	maxQPs = 1 << 18
)

// sweepInterval spaces the walks through every table.
const sweepInterval = 10 * time.Second

// activity sums up the ends of one connection.
type activity struct {
	steps int
	// quiet is the time since its last event.
	quiet time.Duration
	// hasCMID is set if any end has a cm_id, and destroyed if every cm_id has been destroyed.
	hasCMID, destroyed bool
	afterLoss          bool
}

func activityOf(end *End, now time.Duration) activity {
	a := activity{quiet: now, destroyed: true}
	for _, e := range [...]*End{end, end.peer} {
		if e == nil {
			continue
		}
		a.steps += len(e.Steps)
		a.quiet = min(a.quiet, now-e.last().Time)
		a.hasCMID = a.hasCMID || e.CMID.OK
		a.destroyed = a.destroyed && (e.destroyed || !e.CMID.OK)
		a.afterLoss = a.afterLoss || e.AfterLoss
	}
	return a
}

// expired reports whether it is time to forget the connection.
func (a activity) expired(state liveState) bool {
	switch {
	case a.steps > maxSteps:
		return true
	case a.destroyed && (a.hasCMID || state.failed):
		return a.quiet > lingerTime
	case a.destroyed, !state.open && a.afterLoss:
		return a.quiet > orphanTime
	case state.open && state.transport:
		return false // a mount lasts for months, and its failure can only be tied to a connection that is still known
	case !state.open, a.afterLoss:
		return a.quiet > staleTime
	}
	return a.quiet > idleTime
}

// forget removes an end's current keys at once, since the kernel may reuse them.
func (t *tracker) forget(end *End) {
	if end == nil {
		return
	}
	end.forgotten = true
	addresses := addressPair{end.Local, end.Remote}
	deleteIf(t.byIdentity, identity{end.CMID.V, addresses}, end)
	deleteIf(t.byCMID, end.CMID.V, end)
	deleteIf(t.byAddress, addresses, end)
	deleteIf(t.byLocal, end.LocalID.V, end)
	deleteIf(t.byRemote, end.RemoteID.V, end)
	for _, id := range end.aliases {
		deleteIf(t.byRemote, id, end)
	}
}

// deleteIf leaves a key that a newer end has taken over.
func deleteIf[K comparable](ends map[K]*End, key K, end *End) {
	if ends[key] == end {
		delete(ends, key)
	}
}

// sweep removes the keys that forgotten ends had earlier in their lives, and all else that waits for an event that
// has not come.
func (t *tracker) sweep(now time.Duration) {
	deleteForgotten(t.byIdentity)
	deleteForgotten(t.byCMID)
	deleteForgotten(t.byAddress)
	deleteForgotten(t.byLocal)
	deleteForgotten(t.byRemote)
	threadLifetime := orphanTime
	if len(t.threads) > maxKeys {
		threadLifetime = lingerTime
	}
	maps.DeleteFunc(t.threads, func(_ int32, th *thread) bool { return now-th.seen > threadLifetime })
	maps.DeleteFunc(t.transports.waiting, func(_ netip.AddrPort, steps []Step) bool {
		return len(steps) == 0 || now-steps[len(steps)-1].Time > orphanTime
	})
	if len(t.deviceOf) > maxKeys {
		clear(t.deviceOf) // the next cm_id_attach for an address puts it back
	}
	// An end keeps its QP, so a QP is needed here only while it is being connected.
	maps.DeleteFunc(t.qps.alive, func(_ qpKey, q *QP) bool { return now-q.Time > staleTime })
	maps.DeleteFunc(t.qps.pending, func(_ int32, call qpCall) bool { return now-call.Time > orphanTime })
}

func deleteForgotten[K comparable](ends map[K]*End) {
	maps.DeleteFunc(ends, func(_ K, end *End) bool { return end.current().forgotten })
}

// makeRoom deletes the older half of a table that has reached its limit.
func makeRoom[K comparable, V any](table map[K]V, limit int, timeOf func(V) time.Duration) {
	if len(table) < limit {
		return
	}
	times := make([]time.Duration, 0, len(table))
	for _, value := range table {
		times = append(times, timeOf(value))
	}
	slices.Sort(times)
	maps.DeleteFunc(table, func(_ K, value V) bool { return timeOf(value) <= times[len(times)/2] })
}
