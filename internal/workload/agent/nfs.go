package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/workload"
)

// Mount is an NFS mount to write to.
type Mount struct{ Source, Dir, Options string }

// awaitWrite asks for the first write that began after Since.
type awaitWrite struct {
	Since time.Time
	Limit time.Duration
}

func (m Mount) startWriting() (*workload.FileWriter, error) {
	if err := unix.Mount(m.Source, m.Dir, "nfs4", 0, m.Options); err != nil {
		return nil, fmt.Errorf("mount %s: %w", m.Source, err)
	}
	return workload.WriteFile(m.Dir + "/blocks")
}

var errNotWriting = errors.New("nothing is being written")

func (a awaitWrite) run(writer *workload.FileWriter) (time.Time, error) {
	if writer == nil {
		return time.Time{}, errNotWriting
	}
	for deadline := a.Since.Add(a.Limit); ; time.Sleep(20 * time.Millisecond) {
		if write, found, err := writer.FirstSince(a.Since); found || err != nil || time.Now().After(deadline) {
			return write.Ended, err
		}
	}
}

// StartWriting has the child mount and keep writing.
func (c *Child) StartWriting(ctx context.Context, mount Mount) error {
	_, err := c.ask(ctx, job{Mount: &mount})
	return err
}

// AwaitWrite returns when the first write that began after since was acknowledged, or the zero time after limit.
func (c *Child) AwaitWrite(ctx context.Context, since time.Time, limit time.Duration) (time.Time, error) {
	a, err := c.ask(ctx, job{AwaitWrite: &awaitWrite{since, limit}})
	return a.Time, err
}

// VerifyWrites has the child stop writing and read back all that was acknowledged. It returns the number of writes.
func (c *Child) VerifyWrites(ctx context.Context) (int, error) {
	a, err := c.ask(ctx, job{VerifyWrites: true})
	return a.Count, err
}
