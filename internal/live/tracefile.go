package live

import (
	"errors"
	"time"

	"rdmascope/internal/wholefile"
)

// smallestRing holds about three connections.
const smallestRing = 16 << 10

// traceFile is where a trace is saved. Its path is empty if it is not.
type traceFile struct {
	path  string
	saved func(path string)
	// frozen is set once the flight recorder has saved a failure, which later events must not replace.
	frozen bool
	// err is that of the latest save.
	err error
}

// newTraceFile fails before anything is recorded if the file cannot or must not be written.
func newTraceFile(path string, ringSize int, saved func(string)) (*traceFile, error) {
	if ringSize > 0 && ringSize < smallestRing {
		return nil, errors.New("--ring needs at least 16K, which holds about three connections")
	}
	if ringSize > 0 && path == "" {
		path = time.Now().Format("rdmascope-20060102-150405.dat")
	}
	return &traceFile{path: path, saved: saved}, wholefile.Check(path, wholefile.TraceDat)
}

func (f *traceFile) save(recording Recording) {
	if f.path == "" || f.frozen {
		return
	}
	f.err = wholefile.Write(f.path, 0o666, recording.Save)
	if f.err == nil {
		f.saved(f.path)
	}
}

// freeze saves for the last time. If that fails, a later save may try again.
func (f *traceFile) freeze(recording Recording) {
	f.save(recording)
	f.frozen = f.err == nil
}
