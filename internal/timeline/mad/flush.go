package mad

import (
	"maps"
	"slices"
	"time"

	"rdmascope/internal/ib"
)

const (
	// settleTime lets the last events of a finished transaction arrive.
	settleTime = 100 * time.Millisecond
	// longestPatience ends the wait for a request whose program chose a timeout of days.
	longestPatience = time.Hour
	// maxOpen is about 50 MB of requests. Beyond it the oldest are passed on as they stand.
	maxOpen = 100_000
	// sweepInterval spaces the walks through every table.
	sweepInterval = 10 * time.Second
)

// Advance says that all events up to now have been added, and passes on the transactions that are over. If it is
// called, the tracker's memory is bounded whichever events are lost.
func (m *Tracker) Advance(now time.Duration) {
	m.now = max(m.now, now)
	excess := len(m.open) - maxOpen
	m.flush(func(t *Transaction) bool {
		excess--
		return excess >= 0 || now-t.lastAny >= t.patience()
	})
	if now-m.sweptAt >= sweepInterval {
		m.sweep(now)
		m.sweptAt = now
	}
}

// Finish passes on all that are left.
func (m *Tracker) Finish() { m.flush(func(*Transaction) bool { return true }) }

// patience is how long after its last event a transaction is taken to be over.
func (t *Transaction) patience() time.Duration {
	if t.read || t.answered && !t.fromProgram || !t.wantsAnswer || t.verdict.OK {
		return settleTime
	}
	patience := 2*min(t.wait, longestPatience) + time.Second
	if t.wait == 0 || t.Class == ib.ClassCM && !t.lastChance { // an MRA prolongs the wait
		patience = max(patience, time.Minute)
	}
	return min(patience, longestPatience)
}

// flush asks over about each open transaction, oldest first.
func (m *Tracker) flush(over func(*Transaction) bool) {
	m.open = slices.DeleteFunc(m.open, func(t *Transaction) bool {
		if !over(t) {
			return false
		}
		whole := t.key
		whole.tid = t.TID
		if m.byKey[whole] == t {
			delete(m.byKey, whole)
		}
		if m.written[t.key] == t {
			delete(m.written, t.key)
		}
		if m.threads[t.Task.PID] == t {
			delete(m.threads, t.Task.PID)
		}
		t.done = true
		t.judge(m.now)
		m.Done(t)
		return true
	})
}

// sweep removes the entries that flush cannot find from a transaction, such as the thread that received it.
func (m *Tracker) sweep(now time.Duration) {
	maps.DeleteFunc(m.byKey, func(_ transactionKey, t *Transaction) bool { return t.done })
	maps.DeleteFunc(m.threads, func(_ int32, t *Transaction) bool { return t.done })
	maps.DeleteFunc(m.routes, func(_ int32, r route) bool { return now-r.time > sweepInterval })
}
