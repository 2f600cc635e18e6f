package nfsfailover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/child"
)

const (
	// mountAndWrite mounts an export, and keeps writing to it.
	mountAndWrite child.Call[mount, child.None] = "nfsfailover.mount"
	// awaitWrite returns when the first write that began after a time was acknowledged, or the zero time if none was.
	awaitWrite child.Call[writeWindow, time.Time] = "nfsfailover.await-write"
	// verifyWrites stops writing, reads back all that was acknowledged, and returns the number of writes.
	verifyWrites child.Call[child.None, int] = "nfsfailover.verify"
)

type mount struct{ Source, Dir, Options string }

type writeWindow struct {
	Since time.Time
	Limit time.Duration
}

var errNotWriting = errors.New("nothing is being written")

// nfsWorkload is the agent's state.
type nfsWorkload struct{ writer *fileWriter }

func handlers() []child.Handler {
	w := &nfsWorkload{}
	return []child.Handler{mountAndWrite.Handle(w.mount), awaitWrite.Handle(w.await), verifyWrites.Handle(w.verify)}
}

func (w *nfsWorkload) mount(_ context.Context, m mount) (none child.None, err error) {
	if err := unix.Mount(m.Source, m.Dir, "nfs4", 0, m.Options); err != nil {
		return none, fmt.Errorf("mount %s: %w", m.Source, err)
	}
	w.writer, err = startWriting(m.Dir + "/blocks")
	return none, err
}

func (w *nfsWorkload) await(_ context.Context, window writeWindow) (time.Time, error) {
	if w.writer == nil {
		return time.Time{}, errNotWriting
	}
	for {
		write, found, err := w.writer.firstSince(window.Since)
		if found || err != nil || time.Since(window.Since) > window.Limit {
			return write.ended, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (w *nfsWorkload) verify(context.Context, child.None) (int, error) {
	if w.writer == nil {
		return 0, errNotWriting
	}
	return w.writer.verify()
}
