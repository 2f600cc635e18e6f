package failslab

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// Countdown fails one thread's n-th allocation or user copy. The goroutine that opens it must stay locked to its thread.
//
// Reading and writing the count are user copies too. So a count of 1 makes them fail, which tells that it was 1.
type Countdown struct{ fd int }

// OpenCountdown opens the calling thread's count.
func OpenCountdown() (Countdown, error) {
	fd, err := unix.Open("/proc/thread-self/fail-nth", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return Countdown{}, fmt.Errorf("open fail-nth: %w", err)
	}
	return Countdown{fd}, nil
}

// Start sets the count, which must be stopped. 0 leaves it so.
func (c Countdown) Start(n int) error {
	var text [20]byte
	_, err := unix.Write(c.fd, strconv.AppendInt(text[:0], int64(n), 10))
	return err
}

// Stop stops the count and returns what was left of it: 0 if the fault has fired.
func (c Countdown) Stop() (left int, err error) {
	var text [20]byte
	n, err := unix.Pread(c.fd, text[:], 0)
	if errors.Is(err, unix.EFAULT) {
		return 1, nil
	} else if err != nil {
		return 0, err
	}
	if left, err = strconv.Atoi(string(bytes.TrimSpace(text[:n]))); err != nil || left == 0 {
		return 0, err
	}
	if err := c.Start(0); !errors.Is(err, unix.EFAULT) {
		return left, err
	}
	return left, nil
}

// Close closes a stopped count.
func (c Countdown) Close() error { return unix.Close(c.fd) }
