package undo

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const turnPoll = 500 * time.Millisecond

// AwaitTurn takes an exclusive lock on the file at path, and calls waiting regularly for as long as another run has it.
// A holder that was killed but cannot exit loses the lock: its file is replaced by a new one.
func AwaitTurn(ctx context.Context, path string, waiting func()) (endTurn func(), err error) {
	for {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return nil, err
		}
		locked, err := awaitLock(ctx, file, waiting)
		if err != nil {
			return nil, err
		}
		if !locked {
			continue
		}
		// If these writes fail, the next run only waits until this process has exited.
		_ = file.Truncate(0)
		_ = json.NewEncoder(file).Encode(self())
		return func() {
			_ = file.Truncate(0)
			_ = unix.Flock(int(file.Fd()), unix.LOCK_UN) // closing is not enough while a child has not reached its exec
			file.Close()
		}, nil
	}
}

// awaitLock returns false if the file has been replaced. Unless it returns true, it takes care of closing the file.
func awaitLock(ctx context.Context, file *os.File, waiting func()) (locked bool, err error) {
	fd := int(file.Fd())
	result := make(chan error, 1)
	if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		waiting()
		// Polling would never get in between the rounds of another run.
		go func() { result <- unix.Flock(fd, unix.LOCK_EX) }()
	} else {
		result <- err
	}
	closeLater := func() {
		<-result //nolint:errcheck // the lock is no longer wanted
		file.Close()
	}
	// A new holder needs a moment to write its name, so the old name must be seen twice.
	for endedBefore := false; ; {
		select {
		case err := <-result:
			if err != nil || isUnlinked(file) {
				return false, errors.Join(err, file.Close())
			}
			return true, nil
		case <-ctx.Done():
			go closeLater()
			return false, ctx.Err()
		case <-time.After(turnPoll):
			waiting()
		}
		ended := holderHasEnded(file)
		if ended && endedBefore && lockForReplay(file, 0) == nil && !isUnlinked(file) {
			err = os.Remove(file.Name())
		}
		if err != nil || isUnlinked(file) {
			go closeLater()
			return false, err
		}
		endedBefore = ended
	}
}

func holderHasEnded(file *os.File) bool {
	const longestName = 1 << 10
	var holder *owner
	err := json.NewDecoder(io.NewSectionReader(file, 0, longestName)).Decode(&holder)
	return err == nil && holder != nil && hasEnded(file.Name(), holder)
}

// isUnlinked reports whether the file has lost its name.
func isUnlinked(file *os.File) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink == 0
}
