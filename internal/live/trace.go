package live

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/record"
	"rdmascope/internal/timeline/conn"
)

// Printer shows things as they happen. Its errors wait for Flush.
type Printer interface {
	Connection(*conn.Connection)
	// Broke shows the abnormal end of a connection that was shown before.
	Broke(*conn.Connection)
	Event(*event.Event)
	Lost(*event.Event)
	Flush() error
}

// Show says what a trace prints. Gaps in the trace are always printed.
type Show uint8

// The things to show.
const (
	ShowConnections Show = iota
	ShowEvents
	ShowNothing
)

// Trace records connections, prints each once its outcome is known, and saves the events.
type Trace struct {
	Until Until
	// Filter chooses what is printed, counted and taken for a failure. The file has every event.
	Filter conn.Filter
	Show   Show
	// Verbs adds rdma_core's events. NoProbes leaves out the kprobes, and so the settings of QPs.
	Verbs, NoProbes bool
	// BufferSize is the kernel's buffer for each CPU. 0 chooses one by the number of CPUs.
	BufferSize int

	// Output, if set, is the trace.dat file to write.
	Output string
	// RingSize, if not 0, makes this a flight recorder, which keeps so many bytes of the latest events, and saves them
	// for the last time at the first failure.
	RingSize int
	// SaveRequests asks for the events so far to be saved.
	SaveRequests <-chan os.Signal

	Printer Printer
	// Started is called once the recording runs, before anything is printed. Saved is called after each save.
	Started func()
	Saved   func(path string)
}

// TraceResult sums up a trace.
type TraceResult struct {
	Tally conn.Tally
	// Events counts those that were recorded, and Lost those that the kernel dropped.
	Events int
	Lost   int64
	// Status is the exit status of the command, if it ended by itself.
	Status int
}

// Run traces in a session that has not been started. The result is nil only if the recording could not start.
func (t Trace) Run(session *Session) (*TraceResult, error) {
	file, err := newTraceFile(t.Output, t.RingSize, t.Saved)
	if err != nil {
		return nil, err
	}
	r := &traceRun{Trace: t, session: session, file: file, started: make(chan struct{})}
	r.connections = conn.Live{Resolved: r.resolved, Broke: r.broke}
	if err := session.Start(r.recordOptions(), ConnectionEvents); err != nil {
		return nil, err
	}
	if err := session.recording.ProbeError(); err != nil && !errors.Is(err, record.ErrNoTimers) {
		session.warn(fmt.Sprintf("QP settings are not recorded: %v", err))
	}
	t.Started()
	close(r.started)

	status, waitErr := session.Wait(t.Until)
	closeErr := session.Close()
	r.connections.Finish()
	printErr := IgnoreClosedPipe(t.Printer.Flush())
	file.save(session.recording)
	r.result.Status, r.result.Lost = status, session.Lost()
	return &r.result, errors.Join(waitErr, closeErr, printErr, file.err)
}

// traceRun is the state of a Trace. Until the session is closed, only the recording's goroutine uses it.
type traceRun struct {
	Trace
	session     *Session
	file        *traceFile
	connections conn.Live
	result      TraceResult
	// started holds tick back until session.recording is set.
	started    chan struct{}
	sawFailure bool
}

func (r *traceRun) recordOptions() record.Options {
	options := record.Options{
		Events: slices.Concat(record.Connections(), []record.Selection{{Name: "ib_umad"}}, record.NFS()),
		Probes: record.QPChanges, BufferSize: cmp.Or(r.BufferSize, record.StormBufferSize()), Processes: r.Filter.PID != 0,
		Keep: r.file.path != "", KeepLatest: r.RingSize, SpoolDir: os.TempDir(), Each: r.add, Tick: r.tick,
	}
	if r.Verbs {
		options.Events = append(options.Events, record.Verbs()...)
	}
	if r.NoProbes {
		options.Probes = record.NoProbes
	}
	return options
}

func (r *traceRun) add(e *event.Event) {
	r.connections.Add(e)
	if e.Kind == event.Lost {
		r.Printer.Lost(e)
		return
	}
	r.result.Events++
	if r.Show == ShowEvents && r.Filter.MatchesEvent(e, r.connections.Latest()) {
		r.Printer.Event(e)
	}
}

func (r *traceRun) resolved(c *conn.Connection) {
	if r.Filter.Matches(c) {
		r.result.Tally[c.Outcome]++
		r.report(c, r.Printer.Connection)
	}
}

func (r *traceRun) broke(c *conn.Connection) {
	if r.Filter.Matches(c) {
		r.report(c, r.Printer.Broke)
	}
}

func (r *traceRun) report(c *conn.Connection, show func(*conn.Connection)) {
	r.sawFailure = r.sawFailure || c.Outcome.Failed() || c.Ending.Abnormal()
	if r.Show == ShowConnections {
		show(c)
	}
}

func (r *traceRun) tick(now time.Duration) {
	<-r.started
	r.connections.Advance(now)
	if r.Printer.Flush() != nil {
		r.session.Interrupt()
	}
	select {
	case <-r.SaveRequests:
		r.file.save(r.session.recording)
	default:
	}
	if r.sawFailure && r.RingSize > 0 && !r.file.frozen {
		r.file.freeze(r.session.recording)
		// A command may run on, unless the failure could not be saved.
		if r.Until.Command == nil || !r.file.frozen {
			r.session.Interrupt()
		}
	}
}
