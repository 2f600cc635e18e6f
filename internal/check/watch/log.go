package watch

import (
	"slices"

	"rdmascope/internal/linux/kmsg"
	"rdmascope/internal/snapshot"
)

// Log gathers what the kernel logs from now on. Without access to the log it stays empty.
type Log struct {
	log     *kmsg.Log
	Records []snapshot.LogRecord
	// Incomplete is set if records were lost.
	Incomplete bool
}

// FollowLog starts gathering.
func FollowLog() *Log {
	log, _ := kmsg.Follow() // Probe reports why not
	return &Log{log: log}
}

// Poll takes in new records, and returns the bug reports among them.
func (l *Log) Poll() []snapshot.LogRecord {
	if l.log == nil {
		return nil
	}
	records, err := l.log.Read()
	l.Records = append(l.Records, records...)
	l.Incomplete = l.Incomplete || err != nil || l.log.Overrun
	return Troubles(records)
}

// Close stops gathering.
func (l *Log) Close() {
	if l.log != nil {
		l.log.Close()
		l.log = nil
	}
}

// Troubles picks the headlines of bug reports.
func Troubles(records []snapshot.LogRecord) []snapshot.LogRecord {
	return slices.DeleteFunc(slices.Clone(records), func(r snapshot.LogRecord) bool { return !r.IsTrouble() })
}
