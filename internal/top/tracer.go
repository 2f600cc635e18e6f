package top

import (
	"slices"
	"sync"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/timeline/conn"
)

// Tracer finds failed connections in a running trace. Add and Advance are for one goroutine, and never wait for the screen.
type Tracer struct {
	conn.Live
	news chan struct{}

	mutex   sync.Mutex
	waiting model
}

// NewTracer returns a Tracer.
func NewTracer() *Tracer {
	t := &Tracer{news: make(chan struct{}, 1)}
	t.Resolved, t.Broke = t.judge, t.judge
	return t
}

// Add takes the next event. It is an event.Sink.
func (t *Tracer) Add(e *event.Event) {
	if t.Live.Add(e); e.Kind == event.Lost {
		t.report(Failure{Subject: "trace", What: "the kernel dropped events, so failures may be missing", Count: int(event.LossOf(e).Events)})
	}
}

func (t *Tracer) judge(c *conn.Connection) {
	if !c.Outcome.Failed() && !c.Ending.Abnormal() {
		return
	}
	details := []string{"The latest: " + c.Name(conn.Client) + " → " + c.Name(conn.Server), ""}
	for _, evidence := range c.Cause.Evidence {
		details = append(details, "  "+evidence)
	}
	for _, advice := range c.Cause.Fix.Steps() {
		details = append(details, "", "Try: "+advice)
	}
	t.report(Failure{Subject: c.Name(conn.Server), What: c.Cause.Summary, Details: details})
}

func (t *Tracer) report(f Failure) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	f.Time = time.Now()
	t.waiting.addFailure(f)
	select {
	case t.news <- struct{}{}:
	default:
	}
}

// take gives the failures since the last call, oldest first.
func (t *Tracer) take() []Failure {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	failures := t.waiting.failures
	t.waiting.failures = nil
	slices.Reverse(failures)
	return failures
}
