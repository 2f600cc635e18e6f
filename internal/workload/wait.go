package workload

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/text"
)

// Observer follows one end of a connection, on the thread that runs it.
type Observer interface {
	// Begin is called at the start of each step.
	Begin(Step)
	// Pause and Resume surround a wait, in which the calls made depend on timing.
	Pause()
	Resume()
}

type unobserved struct{}

func (unobserved) Begin(Step) {}
func (unobserved) Pause()     {}
func (unobserved) Resume()    {}

// Forever is the timeout of a wait that has no limit.
const Forever = 100 * 365 * 24 * time.Hour

// waiter sleeps in the calling thread, which wakes sooner than Go's poller would, until its context ends.
type waiter struct {
	ctx     context.Context
	stopped *os.File
	fd      int32
	release func() bool
}

func newWaiter(ctx context.Context) (*waiter, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("eventfd: %w", err)
	}
	w := &waiter{ctx: ctx, fd: int32(fd), stopped: os.NewFile(uintptr(fd), "eventfd")}
	w.release = context.AfterFunc(ctx, func() {
		_, _ = w.stopped.Write([]byte{1, 0, 0, 0, 0, 0, 0, 1}) // fails only once nobody waits
	})
	return w, nil
}

func (w *waiter) close() {
	w.release()
	w.stopped.Close()
}

func noAnswer(timeout time.Duration) *Failure {
	return &Failure{Cause: TimedOut, Text: "no answer within " + text.Duration(timeout)}
}

// first returns the index of the first descriptor that is readable.
func (w *waiter) first(timeout time.Duration, fds ...int) (int, error) {
	polled := make([]unix.PollFd, 0, len(fds)+1)
	for _, fd := range append(fds, int(w.fd)) {
		polled = append(polled, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	for began := time.Now(); ; {
		left := unix.NsecToTimespec(int64(max(timeout-time.Since(began), 0)))
		n, err := unix.Ppoll(polled, &left, nil)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return 0, fmt.Errorf("poll: %w", err)
		case w.ctx.Err() != nil:
			return 0, context.Canceled
		case n == 0:
			return 0, noAnswer(timeout)
		}
		for i, fd := range polled {
			if fd.Revents != 0 {
				return i, nil
			}
		}
	}
}
