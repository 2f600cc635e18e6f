package top

import (
	"slices"
	"sync"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/finding"
	"rdmascope/internal/timeline/conn"
)

// Tracer finds failed connections in a running trace. Add and Advance are for one goroutine, and never wait for the screen.
type Tracer struct {
	conn.Live
	news chan struct{}

	mutex   sync.Mutex
	waiting failureList
}

// NewTracer returns a Tracer.
func NewTracer() *Tracer {
	t := &Tracer{news: make(chan struct{}, 1)}
	t.Resolved, t.Broke = t.judge, t.judge
	return t
}

// Add takes the next event. It is an event.Sink.
func (t *Tracer) Add(e *event.Event) {
	t.Live.Add(e)
	if e.Kind == event.Lost {
		f := newFailure(time.Now(), finding.EventsLost, "trace", finding.Clause(finding.EventsLost.Meaning()))
		f.Severity, f.times = finding.Warning, int(event.LossOf(e).Events)
		t.report(f)
	}
}

func (t *Tracer) judge(c *conn.Connection) {
	if !c.Outcome.Failed() && !c.Ending.Abnormal() {
		return
	}
	cause := c.Cause
	cause.Subjects = []string{c.Name(conn.Server)}
	cause.Evidence = append([]string{"The latest: " + c.Name(conn.Client) + " → " + c.Name(conn.Server)}, cause.Evidence...)
	t.report(failureRow{Finding: &cause, latest: time.Now(), times: 1})
}

func (t *Tracer) report(f failureRow) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.waiting.add(f)
	select {
	case t.news <- struct{}{}:
	default:
	}
}

// take gives the failures since the last call, oldest first.
func (t *Tracer) take() failureList {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	failures := t.waiting
	t.waiting = nil
	slices.Reverse(failures)
	return failures
}
