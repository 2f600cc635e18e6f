// Package tracing traces a check's workload, and tells its connections from those of other programs.
package tracing

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdmascope/internal/check"
	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/linux/tracefs"
	"rdmascope/internal/record"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline"
	"rdmascope/internal/timeline/conn"
)

// ForkMark is what the thread that starts the workload writes into the trace.
const ForkMark = "rdmascope: starting the workload"

// Options add to what is traced.
type Options struct {
	// Optional events are recorded if the kernel has them.
	Optional []record.Selection
	// Each, if not nil, gets the events as they come, on the recorder's goroutine.
	Each event.Sink
}

// Trace is a trace of a workload.
type Trace struct {
	// Timeline and Lost are set by Stop.
	Timeline *timeline.Timeline
	Lost     int64
	// Ours holds the workload's connections.
	Ours []*conn.Connection

	t        *check.T
	env      *check.Env
	recorder check.Recorder
	builder  timeline.Builder
	each     event.Sink
	// threads holds the workload's threads as the trace numbers them, which differs from our numbers in a container.
	threads map[int32]bool
}

// Start starts a trace, or returns a skip if this user or this kernel cannot have one.
func Start(t *check.T, env *check.Env, options Options) (*Trace, error) {
	if err := env.NeedsRoot(); err != nil {
		return nil, err
	}
	tr := &Trace{t: t, env: env, each: options.Each, threads: map[int32]bool{}}
	recording := record.Options{Events: append(record.Connections(), options.Optional...), Keep: true, Each: tr.take}
	if env.UserWorkload() != "" {
		recording.Events = append(recording.Events, record.Forks()...)
		recording.BufferSize = record.StormBufferSize()
	}
	recorder, missing, err := env.Host.StartTrace(env.Journal, recording)
	if errors.Is(err, tracefs.ErrNotMounted) || errors.Is(err, tracefs.ErrNotRoot) {
		return nil, check.Skip(err.Error())
	} else if err != nil {
		return nil, check.Wrap(err, "a private trace can be started", "the trace could not be started")
	}
	tr.recorder = recorder
	if why := recorder.LeftOut(); why != nil && !env.OnlyIWARP() {
		return nil, errors.Join(check.Skip(why.Error()), recorder.Stop())
	}
	for _, name := range missing {
		optional := slices.ContainsFunc(options.Optional, func(s record.Selection) bool { return s.Name == name })
		unused := env.OnlyIWARP() && strings.HasPrefix(string(name), "ib_")
		if !optional && !unused {
			return nil, errors.Join(check.Skipf(`this kernel has no %s trace events: load them with "modprobe rdma_ucm"`, name), recorder.Stop())
		}
	}
	return tr, nil
}

func (tr *Trace) take(e *event.Event) {
	switch {
	case e.Kind == event.Marker && strings.HasPrefix(e.Text, ForkMark):
		tr.threads[e.Task.PID] = true
	case e.Kind == event.ProcessFork:
		if tr.threads[e.Int(event.ParentPID)] {
			tr.threads[e.Int(event.ChildPID)] = true
		}
	default:
		tr.builder.Add(e)
		if tr.each != nil {
			tr.each(e)
		}
	}
}

// Mark writes a marker into the trace.
func (tr *Trace) Mark(text string) error { return tr.recorder.Mark(text) }

// FollowForks takes the calling thread and its descendants for the workload.
func (tr *Trace) FollowForks() {
	_ = tr.Mark(ForkMark) // without the mark, the check fails for finding no connection of the workload
}

// Stop ends the trace and builds its Timeline.
func (tr *Trace) Stop() error {
	tr.t.Allow(tr.env.Deadline)
	err := tr.recorder.Stop()
	tr.Timeline, tr.Lost = tr.builder.Finish(), tr.recorder.Lost()
	return check.Wrap(err, "the trace can be read", "the trace could not be read")
}

// Owns reports whether a thread of the workload has used an end, which may be nil.
func (tr *Trace) Owns(end *conn.End) bool {
	return end != nil && slices.ContainsFunc(end.Tasks, func(task event.Task) bool { return tr.threads[task.PID] })
}

// ClaimForkedConnections sets Ours to the connections of the threads that FollowForks found. If they have none, it takes
// those of kernel consumers, because a command such as mount has the kernel connect for it.
func (tr *Trace) ClaimForkedConnections() {
	var ofKernel []*conn.Connection
	for _, c := range tr.Timeline.Connections {
		switch {
		case !wasAttempted(c):
		case tr.Owns(c.ClientEnd) || tr.Owns(c.ServerEnd):
			tr.Ours = append(tr.Ours, c)
		case c.ClientEnd != nil && slices.ContainsFunc(c.ClientEnd.Steps, func(s conn.Step) bool { return s.Trace == event.CMQPCreate }):
			ofKernel = append(ofKernel, c) // only the kernel has rdma_cm create its QP
		}
	}
	if len(tr.Ours) == 0 && len(ofKernel) > 0 {
		tr.Ours = ofKernel
		tr.t.Warnf("the command's processes made no connection, so those of kernel consumers are taken for its own")
	}
}

// wasAttempted is false for an id that only resolved an address, as programs do to choose a device.
func wasAttempted(c *conn.Connection) bool {
	return slices.ContainsFunc(c.Ends(), func(end *conn.End) bool {
		return slices.ContainsFunc(end.Steps, func(s conn.Step) bool {
			return s.Message != 0 || s.Kind == conn.StepEvent && s.Event >= ib.EventConnectRequest
		})
	})
}

// IsIWARP reports whether a connection went over iWARP, by its device if that is under test, or else by its events.
func (tr *Trace) IsIWARP(c *conn.Connection) bool {
	for _, end := range c.Ends() {
		if slices.Contains(tr.env.Devices(), end.Device) {
			return tr.env.IsIWARP(end.Device)
		}
	}
	return c.IsIWARP()
}

// Others counts the connections that are not the workload's.
func (tr *Trace) Others() (n int) {
	ours := map[*conn.Connection]bool{}
	for _, c := range tr.Ours {
		ours[c] = true
	}
	for _, c := range tr.Timeline.Connections {
		if !ours[c] && wasAttempted(c) {
			n++
		}
	}
	return n
}

// Save saves a stopped trace as CHECK.txt and CHECK.dat, both of which "rdmascope explain" reads.
func (tr *Trace) Save() {
	var lines, dat bytes.Buffer
	err := tr.recorder.Replay(func(e *event.Event) { fmt.Fprintln(&lines, text.Printable(e.String())) })
	if err := errors.Join(err, tr.recorder.Save(&dat)); err != nil {
		tr.t.Failf("the trace can be saved", "the trace could not be saved: %v", err)
	}
	tr.t.Save(string(tr.t.Name())+".txt", lines.Bytes())
	tr.t.Save(string(tr.t.Name())+".dat", dat.Bytes())
}
