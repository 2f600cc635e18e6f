// Package live records this host's kernel while a command runs. A Session is the recording and its lifetime, and Trace
// is the job of "rdmascope trace", with its flight recorder.
//
//	session := live.NewSession(ctx, warn)
//	if err := session.Start(record.Options{Events: record.MADs(), Each: add}, live.MADEvents); err != nil {
//		return err
//	}
//	status, err := session.Wait(live.Until{Duration: time.Minute})
//	err = errors.Join(err, session.Close())
//
// A test sets Session.Source to play events without a kernel.
package live

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"time"

	"rdmascope/internal/child"
	"rdmascope/internal/event"
	"rdmascope/internal/record"
)

const (
	// trailingEvents is how long the kernel may go on with a connection after its program has gone.
	trailingEvents = 150 * time.Millisecond
	// commandGrace is how long a command has to obey SIGTERM.
	commandGrace = 3 * time.Second
)

// Recording is a running trace, which calls the Each and Tick of its options until it is stopped.
type Recording interface {
	// ProbeError says why the kprobes that were asked for are missing, if they are.
	ProbeError() error
	// Lost counts the events that the kernel dropped. It is final after Stop.
	Lost() int64
	// Save writes the events kept so far as a trace.dat file.
	Save(io.Writer) error
	// Stop delivers the last events, and leaves the host as it was found.
	Stop() error
}

// Source starts a recording. Kernel is the real one.
type Source func(options record.Options, need Need, warn func(string)) (Recording, error)

// Session is a recording that runs until its context ends, a time has passed, a command has ended, or Interrupt is called.
type Session struct {
	// Source may be replaced before Start.
	Source Source

	ctx       context.Context
	interrupt context.CancelFunc
	warn      func(string)
	recording Recording
}

// NewSession prepares a session. It is separate from Start so that the recording's callbacks can refer to it.
func NewSession(ctx context.Context, warn func(string)) *Session {
	s := &Session{Source: Kernel, warn: warn}
	s.ctx, s.interrupt = context.WithCancel(ctx)
	return s
}

// Start begins to record, and fails if the kernel cannot meet the need. If it succeeds, the caller must call Close.
func (s *Session) Start(options record.Options, need Need) error {
	recording, err := s.Source(options, need, s.warn)
	if err == nil && need.probes && recording.ProbeError() != nil {
		err = errors.Join(recording.ProbeError(), recording.Stop())
	}
	if err != nil {
		s.interrupt()
		return err
	}
	s.recording = recording
	return nil
}

// Follower keeps track of a running trace. Both methods are called on one goroutine.
type Follower interface {
	// Add takes the next event.
	Add(*event.Event)
	// Advance says that all events up to now have been added.
	Advance(now time.Duration)
}

// Follow is Start for giving the events of connections to a follower. A bufferSize of 0 is the kernel's default.
func (s *Session) Follow(f Follower, bufferSize int) error {
	return s.Start(record.Options{Events: record.Connections(), BufferSize: bufferSize, Each: f.Add, Tick: f.Advance}, ConnectionEvents)
}

// Until says when a session ends by itself. The zero value is never.
type Until struct {
	Duration time.Duration
	// Command is run in the foreground. It gets SIGTERM if the session ends first.
	Command *exec.Cmd
}

// Wait returns when the session is to end. The status is the command's, as a shell gives it, if that ended by itself.
func (s *Session) Wait(until Until) (status int, err error) {
	if until.Duration > 0 {
		defer time.AfterFunc(until.Duration, s.interrupt).Stop()
	}
	if until.Command == nil {
		<-s.ctx.Done()
		return 0, nil
	}
	err = child.Run(s.ctx, until.Command, child.Options{Mode: child.Foreground, Grace: commandGrace})
	interrupted := s.ctx.Err() != nil
	time.Sleep(trailingEvents)
	exit, exited := errors.AsType[*child.ExitError](err)
	switch {
	case exited && !interrupted:
		return exit.ShellStatus(), nil
	case exited, errors.Is(err, context.Canceled):
		return 0, nil // Ctrl-C reaches the command too, so its status says nothing
	}
	return 0, err
}

// Interrupt makes Wait return. Any goroutine may call it, the recording's callbacks included.
func (s *Session) Interrupt() { s.interrupt() }

// Close delivers the last events and ends the recording. The recording's callbacks must not call it.
func (s *Session) Close() error {
	s.interrupt()
	return s.recording.Stop()
}

// Lost counts the events that the kernel dropped. It is final after Close.
func (s *Session) Lost() int64 { return s.recording.Lost() }
