package model

import (
	"bytes"
	"fmt"
	"slices"

	"rdmascope/internal/ib"
)

// PatternPeriod is a prime, so that data which is out of place by whole packets or pages does not match.
const PatternPeriod = 251

// Fill writes the pattern from a place on. It has no byte 0.
func Fill(memory []byte, start int) {
	for i := range min(len(memory), PatternPeriod) {
		memory[i] = byte((start+i)%PatternPeriod + 1)
	}
	for done := PatternPeriod; done < len(memory); done *= 2 {
		copy(memory[done:], memory[:done])
	}
}

// mismatch returns the first place at which memory differs from the pattern, or -1.
func mismatch(memory []byte, start int) int {
	want := make([]byte, len(memory))
	Fill(want, start)
	if bytes.Equal(memory, want) {
		return -1
	}
	place := 0
	for memory[place] == want[place] {
		place++
	}
	return place
}

// Queue is a work queue of a pair of QPs.
type Queue struct {
	Side     int
	Receives bool
	// Unordered is set if its requests may complete in any order, as those of a queue that serves both sides do.
	Unordered bool
}

// Work is a work request.
type Work struct {
	Queue Queue
	// What names it in a message.
	What string
	// Target is the zeroed memory into which it moves data, if any, and Guard the zeroed bytes after that.
	Target, Guard []byte
	// Start is the place in the pattern at which its data begins.
	Start int
	// Arrives is set if the data is in place when the request completes. A write's may still be on its way.
	Arrives bool
	// Optional is set if it need not take effect, as on an unreliable QP.
	Optional bool

	completed bool
	status    ib.WCStatus
}

// Completion is what a CQ told of a request.
type Completion struct {
	ID     uint64
	Status ib.WCStatus
	// Length is the size of a received message.
	Length int
}

// Ledger judges the work requests of a pair of QPs. It is not safe for concurrent use.
type Ledger struct {
	Name string
	// Disturbed allows requests to fail. Void turns all judgement off, since a reset drops requests half-written.
	Disturbed, Void bool

	work []*Work
}

// Post enters a request, and returns its id. Requests must be entered in the order in which their queue gets them.
func (l *Ledger) Post(w Work) uint64 {
	l.work = append(l.work, &w)
	return uint64(len(l.work))
}

// Len counts the requests so far.
func (l *Ledger) Len() int { return len(l.work) }

// Outstanding reports whether a queue has a request that is yet to complete.
func (l *Ledger) Outstanding(q Queue) bool { return outstanding(l.work, q) }

func outstanding(work []*Work, q Queue) bool {
	return slices.ContainsFunc(work, func(w *Work) bool { return w.Queue == q && !w.completed })
}

// Complete judges a completion, and returns how many bytes it has verified.
func (l *Ledger) Complete(c Completion) (verified int, err error) {
	if l.Void {
		return 0, nil
	}
	if c.ID == 0 || c.ID > uint64(len(l.work)) {
		return 0, Violated("each request completes once", "%s got a completion for request %d, which is not outstanding", l.Name, c.ID)
	}
	w := l.work[c.ID-1]
	if w.completed {
		pair := "a healthy pair"
		if l.Disturbed {
			pair = "a disturbed pair"
		}
		return 0, Violated("each request completes once", "%s completed twice on %s, with %s and %s", l.describe(c.ID), pair, w.status, c.Status)
	}
	w.completed, w.status = true, c.Status
	switch {
	case c.Status != ib.WCSuccess && l.Disturbed:
		return 0, nil
	case c.Status != ib.WCSuccess:
		return 0, Violated("a request on a healthy connection succeeds", "%s failed with %s", l.describe(c.ID), c.Status)
	case !l.Disturbed && !w.Queue.Unordered && outstanding(l.work[:c.ID-1], w.Queue):
		return 0, Violated("a queue's requests complete in order", "%s completed before an earlier request", l.describe(c.ID))
	case w.Queue.Receives:
		return c.Length, l.verifyMessage(c, w)
	case w.Arrives:
		return len(w.Target), l.verify(c.ID, w.Target, w.Start)
	}
	return 0, nil
}

func (l *Ledger) describe(id uint64) string {
	return fmt.Sprintf("request %d of %s (%s)", id, l.Name, l.work[id-1].What)
}

// StartOfMessage is the place in the pattern at which a message of that length begins.
func StartOfMessage(length int) int { return length % PatternPeriod }

func (l *Ledger) verifyMessage(c Completion, w *Work) error {
	if c.Length < 0 || c.Length > len(w.Target) || !isZero(w.Target[c.Length:]) {
		return Violated("a message fills as many bytes as its completion says", "%s says %d bytes, but its buffer does not agree", l.describe(c.ID), c.Length)
	}
	return l.verify(c.ID, w.Target[:c.Length], StartOfMessage(c.Length))
}

func (l *Ledger) verify(id uint64, data []byte, start int) error {
	if place := mismatch(data, start); place >= 0 {
		return Violated("data arrives unchanged", "byte %d of %s is wrong: %#02x", place, l.describe(id), data[place])
	}
	return nil
}

func isZero(memory []byte) bool { return bytes.Count(memory, []byte{0}) == len(memory) }

// Owed returns a violation if a healthy pair has yet to carry out one of its first so many requests.
func (l *Ledger) Owed(count int) error {
	if l.Disturbed || l.Void {
		return nil
	}
	for i, w := range l.work[:count] {
		switch {
		case w.Optional && w.Queue.Receives:
		case !w.completed:
			return Violated("a request on a healthy connection completes", "%s never completed", l.describe(uint64(i+1)))
		case !w.Optional && !w.Queue.Receives && mismatch(w.Target, w.Start) >= 0:
			return Violated("data arrives unchanged", "the data of %s did not arrive unchanged", l.describe(uint64(i+1)))
		}
	}
	return nil
}

// Close judges the guard bytes, once the QPs are gone.
func (l *Ledger) Close() error {
	for i, w := range l.work {
		if !l.Void && !isZero(w.Guard) {
			return Violated("nothing is written beyond a request's buffer", "%s wrote beyond its buffer", l.describe(uint64(i+1)))
		}
	}
	return nil
}
