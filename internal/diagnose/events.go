package diagnose

import (
	"context"
	"io"

	"rdmascope/internal/event"
	"rdmascope/internal/input"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/timeline/mad"
)

// Events passes on the events of files that pass the filter, and every loss of events.
func Events(ctx context.Context, names []string, stdin io.Reader, filter conn.Filter, sink event.Sink) (warnings []string, err error) {
	opened, err := input.Open(ctx, names, input.Options{Stdin: stdin, Events: &eventFilter{filter: filter, sink: sink}})
	return opened.Warnings, err
}

// eventFilter follows the connections of each file, since most events do not name their addresses.
type eventFilter struct {
	filter conn.Filter
	sink   event.Sink
	live   conn.Live
}

func (f *eventFilter) Begin(string) { f.live = conn.Live{} }

func (f *eventFilter) Add(e *event.Event) {
	if f.filter != (conn.Filter{}) {
		f.live.Add(e)
	}
	if e.Kind == event.Lost || f.filter.MatchesEvent(e, f.live.Latest()) {
		f.sink(e)
	}
}

// MADs pairs the management datagrams of each file with a copy of tracker, whose Done takes the transactions.
func MADs(ctx context.Context, names []string, stdin io.Reader, tracker mad.Tracker) (*input.Evidence, error) {
	files := &madFiles{fresh: tracker}
	opened, err := input.Open(ctx, names, input.Options{Stdin: stdin, Events: files})
	if err != nil {
		return opened, err
	}
	files.current.Finish()
	if opened.MADs == 0 {
		opened.Warnings = append(opened.Warnings, "the input has RDMA events or packets, but no management datagram")
	}
	return opened, nil
}

// madFiles starts afresh for each file, which has a clock of its own.
type madFiles struct{ fresh, current mad.Tracker }

func (m *madFiles) Begin(string) {
	m.current.Finish()
	m.current = m.fresh
}

func (m *madFiles) Add(e *event.Event) { m.current.Add(e) }
