package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/knownbug"
	"rdmascope/internal/text"
)

// S is to a scenario what testing.T is to a test. It is safe for concurrent use.
type S struct {
	Setting
	*play
}

// play is the state of one run of a scenario.
type play struct {
	ctx       context.Context
	cancel    func()
	startPeer func() (Peer, error)

	mu       sync.Mutex
	cleanups []func() error
	verdict  Verdict
	// cases names the rows that are being played, from the outermost.
	cases []string
}

// Play plays a scenario. startPeer starts the processes that it asks for.
func Play(ctx context.Context, scenario Scenario, setting Setting, startPeer func() (Peer, error)) Verdict {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &S{setting, &play{ctx: ctx, cancel: cancel, startPeer: startPeer}}
	done := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer close(done)
		defer s.runCleanups()
		scenario.Run(s)
	}()
	<-done
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.verdict
}

// On returns the same scenario in another setting, such as a device that it has added.
func (s *S) On(setting Setting) *S { return &S{setting, s.play} }

// Context ends when the scenario has ended or is interrupted, and when a goroutine of Go fails.
func (s *S) Context() context.Context { return s.ctx }

// Spares reports whether the scenario must keep away from a known bug.
func (s *S) Spares(bug knownbug.ID) bool { return slices.Contains(s.Spared, bug) }

// conclude keeps the first verdict, since a later one is its consequence.
func (s *S) conclude(verdict Verdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.verdict != (Verdict{}) {
		return
	}
	if verdict.Seen != "" && len(s.cases) > 0 {
		verdict.Seen += " (case: " + strings.Join(s.cases, "; ") + ")"
	}
	s.verdict = verdict
}

// Failf ends the scenario as failed. expected is the promise, and seen the format of what happened.
func (s *S) Failf(expected, seen string, args ...any) {
	s.conclude(Verdict{Expected: expected, Seen: fmt.Sprintf(seen, args...)})
	runtime.Goexit()
}

// Must fails if an operation did. The operation is a noun phrase, such as "creating a QP".
func (s *S) Must(operation string, err error) {
	if err != nil {
		s.Failf(operation+" succeeds", "%s failed: %v", operation, err)
	}
}

// ExpectErrno fails unless an operation failed with that error.
func (s *S) ExpectErrno(errno unix.Errno, operation string, err error) {
	if errors.Is(err, errno) {
		return
	}
	name := unix.ErrnoName(errno)
	expected := operation + " fails with " + name
	if err == nil {
		s.Failf(expected, "%s succeeded, but should fail with %s", operation, name)
	}
	s.Failf(expected, "%s should fail with %s, but gave: %v", operation, name, err)
}

// ExpectAnyErrno is ExpectErrno where kernels differ. A failure names the first of the errors.
func (s *S) ExpectAnyErrno(operation string, err error, allowed ...unix.Errno) {
	if !slices.ContainsFunc(allowed[1:], func(errno unix.Errno) bool { return errors.Is(err, errno) }) {
		s.ExpectErrno(allowed[0], operation, err)
	}
}

// NotOnIWARP ends the scenario as not applicable if the device is iWARP.
func (s *S) NotOnIWARP(why string) {
	if s.IWARP {
		s.NotApplicable(why)
	}
}

// OnlyInLab ends the scenario as not applicable outside a guest. what is a clause about the harm that it could do.
func (s *S) OnlyInLab(what string) {
	if !s.InLab {
		s.NotApplicable(what + ", so it runs only in the lab")
	}
}

// NotApplicable ends the scenario, because the device or the kernel lacks what it tests.
func (s *S) NotApplicable(why string) {
	s.conclude(Verdict{NotApplicable: why})
	runtime.Goexit()
}

// Equal fails unless a value is as wanted. what is a noun phrase, such as "the state of the QP".
func Equal[T comparable](s *S, what string, got, want T) {
	if got != want {
		s.Failf(fmt.Sprintf("%s is %v", what, want), "%s is %v instead of %v", what, got, want)
	}
}

// SameBytes fails unless got starts with want.
func (s *S) SameBytes(subject string, got, want []byte) {
	if bytes.HasPrefix(got, want) {
		return
	}
	expected := subject + " arrives unchanged"
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			s.Failf(expected, "byte %d of %s arrived as %#02x instead of %#02x", i, subject, got[i], want[i])
		}
	}
	s.Failf(expected, "only %d of the %d bytes of %s arrived", len(got), len(want), subject)
}

// Eventually polls until done returns true, and fails if that takes longer than Patience. The condition is a clause,
// such as "the GID is removed".
func (s *S) Eventually(condition string, done func() bool) {
	const longestPause = 50 * time.Millisecond
	deadline := time.Now().Add(s.Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		late := time.Now().After(deadline) || s.ctx.Err() != nil
		if done() {
			return
		}
		if late {
			s.Failf(condition, "this did not happen within %s: %s", text.Duration(s.Patience), condition)
		}
		time.Sleep(pause)
	}
}

// Go runs a part of the scenario on a goroutine of its own. wait returns when that has ended, and ends its caller too
// if the scenario has failed. The scenario's earlier cleanups do not run before the part has ended, so a part that
// blocks needs a later cleanup that wakes it.
func (s *S) Go(part func()) (wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if s.concluded() {
				s.cancel()
			}
		}()
		part()
	}()
	s.Cleanup(func() error { <-done; return nil })
	return func() {
		<-done
		if s.concluded() {
			runtime.Goexit()
		}
	}
}

func (s *S) concluded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.verdict != Verdict{}
}

// StartPeer starts a further process, which is killed when the scenario ends.
func (s *S) StartPeer() Peer {
	peer, err := s.startPeer()
	s.Must("starting the peer process", err)
	s.Cleanup(peer.Kill)
	return peer
}

// Cleanup registers what is done when the scenario ends. An error fails the scenario.
func (s *S) Cleanup(cleanup func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

// Scope runs a part of the scenario, and then the cleanups that were registered during it. It suits a row of a table.
func (s *S) Scope(part func()) {
	s.mu.Lock()
	outer := len(s.cleanups)
	s.mu.Unlock()
	part()
	s.runCleanupsAfter(outer)
	if s.concluded() {
		runtime.Goexit()
	}
}

// Case is Scope for a row with a name, by which a failure mentions it and a known bug spares it. Only one goroutine may
// play cases at a time.
func (s *S) Case(name string, part func()) {
	if slices.Contains(s.SparedCases, name) {
		return
	}
	s.mu.Lock()
	outer := s.cases
	s.cases = slices.Concat(outer, []string{name})
	s.mu.Unlock()
	s.Scope(part)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cases = outer
}

// DropCapability takes a capability from the scenario's thread.
func (s *S) DropCapability(capability uint) {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	s.Must("reading the capabilities", unix.Capget(&header, &sets[0]))
	sets[capability/32].Effective &^= 1 << (capability % 32)
	s.Must("dropping a capability", unix.Capset(&header, &sets[0]))
}

func (s *S) runCleanups() { s.runCleanupsAfter(0) }

// runCleanupsAfter leaves the first few. It goes on also if a cleanup ends the goroutine, as Must does.
func (s *S) runCleanupsAfter(kept int) {
	s.mu.Lock()
	if len(s.cleanups) <= kept {
		s.mu.Unlock()
		return
	}
	last := s.cleanups[len(s.cleanups)-1]
	s.cleanups = s.cleanups[:len(s.cleanups)-1]
	s.mu.Unlock()

	defer s.runCleanupsAfter(kept)
	if err := last(); err != nil {
		s.conclude(Verdict{Expected: "every object can be destroyed", Seen: "destroying the scenario's objects failed: " + err.Error()})
	}
}
