package check

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/linux/tracefs"
	"rdmascope/internal/record"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline"
	"rdmascope/internal/timeline/conn"
)

const forkerMark = "rdmascope: starting the workload"

// tracing is a trace of a workload.
type tracing struct {
	trial    *trial
	recorder *record.Recorder
	builder  timeline.Builder
	// family holds the workload's threads, as the trace numbers them, which in a container is not as we do.
	family map[int32]bool
	// nfsDropped gets a value when an NFS client gives up its connection.
	nfsDropped chan struct{}

	// These are set by stop.
	timeline *timeline.Timeline
	lost     int64
	// ours is the workload's connections.
	ours []*conn.Connection
}

func (t *trial) startTracing(more ...record.Selection) (*tracing, error) {
	if err := t.needsRoot(); err != nil {
		return nil, err
	}
	tr := &tracing{trial: t, family: map[int32]bool{}, nfsDropped: make(chan struct{}, 1)}
	options := record.Options{Events: append(record.Connections(), more...), Keep: true, Each: tr.take}
	if t.userWorkload() != "" {
		options.Events, options.BufferSize = append(options.Events, record.Forks()...), record.StormBufferSize()
	}
	var err error
	if tr.recorder, err = record.Start(t.journal, options); errors.Is(err, tracefs.ErrNotMounted) || errors.Is(err, tracefs.ErrNotRoot) {
		return nil, skip(err.Error())
	} else if err != nil {
		return nil, expect("a private trace can be started", err)
	}
	onlyIWARP := !slices.ContainsFunc(t.ports, func(p port) bool { return !p.isIWARP() })
	for _, name := range tr.recorder.Missing {
		optional := slices.ContainsFunc(more, func(s record.Selection) bool { return s.Name == name })
		if !optional && (!onlyIWARP || !strings.HasPrefix(string(name), "ib_")) {
			return nil, errors.Join(skipf(`this kernel has no %s trace events: load them with "modprobe rdma_ucm"`, name), tr.recorder.Stop())
		}
	}
	return tr, nil
}

func (tr *tracing) take(e *event.Event) {
	switch {
	case e.Kind == event.Marker && strings.HasPrefix(e.Text, forkerMark):
		tr.family[e.Task.PID] = true
	case e.Kind == event.ProcessFork:
		if tr.family[e.Int(event.ParentPID)] {
			tr.family[e.Int(event.ChildPID)] = true
		}
	default:
		tr.builder.Add(e)
		if e.Kind == event.RPCDisconnectForce && len(tr.nfsDropped) == 0 {
			tr.nfsDropped <- struct{}{}
		}
	}
}

// markForker makes the calling thread the root of the family. If that fails, no connection is found to be ours.
func (tr *tracing) markForker() { _ = tr.recorder.Mark(forkerMark) }

func (tr *tracing) stop() error {
	tr.trial.beat()
	err := tr.recorder.Stop()
	tr.timeline, tr.lost = tr.builder.Finish(), tr.recorder.Lost()
	return expect("the trace can be read", err)
}

func (tr *tracing) owns(end *conn.End) bool {
	return end != nil && slices.ContainsFunc(end.Tasks, func(task event.Task) bool { return tr.family[task.PID] })
}

// findUsersConnections takes the connections of the command's processes. If there are none, the command may have had a
// kernel consumer connect, as a mount does.
func (tr *tracing) findUsersConnections() {
	var kernels []*conn.Connection
	for _, c := range tr.timeline.Connections {
		switch {
		case !wasAttempted(c):
		case tr.owns(c.ClientEnd) || tr.owns(c.ServerEnd):
			tr.ours = append(tr.ours, c)
		case c.ClientEnd != nil && slices.ContainsFunc(c.ClientEnd.Steps, func(s conn.Step) bool { return s.Trace == event.CMQPCreate }):
			kernels = append(kernels, c) // only the kernel has rdma_cm create its QP
		}
	}
	if len(tr.ours) == 0 && len(kernels) > 0 {
		tr.ours = kernels
		tr.trial.warnf("the command's processes made no connection, so those of kernel consumers are taken for its own")
	}
}

// wasAttempted leaves out an id that only resolved an address, as programs do to choose a device.
func wasAttempted(c *conn.Connection) bool {
	return slices.ContainsFunc(c.Ends(), func(end *conn.End) bool {
		return slices.ContainsFunc(end.Steps, func(s conn.Step) bool {
			return s.Message != 0 || s.Kind == conn.StepEvent && s.Event >= ib.EventConnectRequest
		})
	})
}

// others counts the connections that are not the workload's.
func (tr *tracing) others() (n int) {
	ours := map[*conn.Connection]bool{}
	for _, c := range tr.ours {
		ours[c] = true
	}
	for _, c := range tr.timeline.Connections {
		if !ours[c] && wasAttempted(c) {
			n++
		}
	}
	return n
}

func (tr *tracing) save(name string) {
	var out, dat bytes.Buffer
	err := tr.recorder.Replay(func(e *event.Event) { fmt.Fprintln(&out, text.Printable(e.String())) })
	if err = errors.Join(err, tr.recorder.Save(&dat)); err != nil {
		tr.trial.failf("the trace can be saved", "%v", err)
	}
	tr.trial.save(name+".txt", out.Bytes())
	tr.trial.save(name+".dat", dat.Bytes())
}
