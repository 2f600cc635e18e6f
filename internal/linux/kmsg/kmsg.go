// Package kmsg reads the kernel log: Documentation/ABI/testing/dev-kmsg.
package kmsg

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/snapshot"
)

// maxRecord is the most that the kernel hands out in one read.
const maxRecord = 8192

// Log follows the kernel log, without taking anything from other readers.
type Log struct {
	fd int
	// Overrun is set once the kernel has overwritten records that were not yet read.
	Overrun bool
}

// Open starts at the oldest record.
func Open() (*Log, error) {
	fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open /dev/kmsg: %w", err)
	}
	return &Log{fd: fd}, nil
}

// Follow starts after the newest record.
func Follow() (*Log, error) {
	log, err := Open()
	if err != nil {
		return nil, err
	}
	if _, err := unix.Seek(log.fd, 0, unix.SEEK_END); err != nil {
		return nil, errors.Join(fmt.Errorf("seek in /dev/kmsg: %w", err), log.Close())
	}
	return log, nil
}

// ReadAll returns all that the log holds.
func ReadAll() ([]snapshot.LogRecord, error) {
	log, err := Open()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return log.Read()
}

// Read returns the records since the last call. It does not wait.
func (l *Log) Read() ([]snapshot.LogRecord, error) {
	var records []snapshot.LogRecord
	var buffer [maxRecord]byte
	for {
		n, err := unix.Read(l.fd, buffer[:])
		switch {
		case errors.Is(err, unix.EPIPE):
			l.Overrun = true
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN) || n == 0:
			return records, nil
		case err != nil:
			return records, fmt.Errorf("read /dev/kmsg: %w", err)
		default:
			records = append(records, parse(string(buffer[:n])))
		}
	}
}

// Close ends the reading.
func (l *Log) Close() error { return unix.Close(l.fd) }

// parse reads "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT". What has no such header is kept whole, as text.
func parse(raw string) snapshot.LogRecord {
	line, _, _ := strings.Cut(raw, "\n") // further lines are key=value pairs
	header, text, found := strings.Cut(line, ";")
	if fields := strings.Split(header, ","); found && len(fields) >= 3 {
		priority, badPriority := strconv.ParseUint(fields[0], 10, 16)
		micros, badTime := strconv.ParseUint(fields[2], 10, 53)
		if badPriority == nil && badTime == nil {
			return snapshot.LogRecord{Level: int(priority & 7), Time: time.Duration(micros) * time.Microsecond, Text: text}
		}
	}
	return snapshot.LogRecord{Text: line}
}
