package storage

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"rdmascope/internal/knownbug"
	"rdmascope/internal/workload"
)

const (
	// Each worker goes round some blocks of its own, so that a write which is resent late does not undo a newer one.
	blocksOfWorker = 8
	loadStart      = VolumeSize / 2
	largestBlock   = 16 * Page
)

// errWrongData is never excused, whatever was torn down.
var errWrongData = errors.New("a read gave other data than the write before it")

// Load keeps writing to the second half of a volume, and reading that back.
type Load struct {
	volume  *Volume
	workers []*worker
	running sync.WaitGroup
	stopped atomic.Bool
	// writesOnce makes each worker write one block, and then only read it.
	writesOnce bool
}

type worker struct {
	rounds atomic.Int64
	// failure is the error that ended it.
	failure atomic.Pointer[error]
}

// StartLoad returns once I/O of several sizes is flowing.
func (v *Volume) StartLoad() *Load { return (&Load{volume: v}).start() }

// StartLoadToCut is StartLoad for I/O whose connection will be cut. A server fetches a large write with an RDMA read, which siw
// may then lose. While that bug is spared, nothing is written after this returns.
func (v *Volume) StartLoadToCut(lostRead knownbug.ID) *Load {
	return (&Load{volume: v, writesOnce: v.s.IWARP && v.s.Spares(lostRead)}).start()
}

func (l *Load) start() *Load {
	for i, size := range []int{Page, 3 * Page, largestBlock} {
		w := &worker{}
		l.workers = append(l.workers, w)
		l.running.Go(func() {
			if err := l.work(w, int64(loadStart+i*blocksOfWorker*largestBlock), size); err != nil {
				w.failure.Store(&err)
			}
		})
	}
	l.volume.s.Cleanup(func() error { l.end(); return nil })
	l.ExpectProgress("at the start")
	return l
}

func (l *Load) work(w *worker, start int64, size int) error {
	written, read := Aligned(size), Aligned(size)
	var offset int64
	for !l.stopped.Load() {
		if round := w.rounds.Load(); round == 0 || !l.writesOnce {
			offset = start + round%blocksOfWorker*largestBlock
			if _, err := l.volume.Direct.WriteAt(workload.RandomBytes(written), offset); err != nil {
				return err
			}
		}
		clear(read)
		if _, err := l.volume.Direct.ReadAt(read, offset); err != nil {
			return err
		}
		if !bytes.Equal(read, written) {
			return fmt.Errorf("%w, in %d bytes at %d", errWrongData, size, offset)
		}
		w.rounds.Add(1)
	}
	return nil
}

func (l *Load) end() {
	l.stopped.Store(true)
	l.running.Wait()
}

func (l *Load) failures() (errs []error) {
	for _, w := range l.workers {
		if err := w.failure.Load(); err != nil {
			errs = append(errs, *err)
		}
	}
	return errs
}

// ExpectProgress waits until I/O that began after this call has succeeded. None may have failed. when is such as "after a reset".
func (l *Load) ExpectProgress(when string) {
	for _, w := range l.workers {
		wanted := w.rounds.Load() + 2
		l.volume.s.Eventually("I/O goes on "+when, func() bool {
			l.volume.s.Must("I/O "+when, errors.Join(l.failures()...))
			return w.rounds.Load() >= wanted
		})
	}
}

// Finish expects progress, and then ends the load.
func (l *Load) Finish(when string) {
	l.ExpectProgress(when)
	l.end()
	l.volume.s.Must("I/O "+when, errors.Join(l.failures()...))
}

// ExpectFailure waits until all I/O has ended with an error, and not with wrong data.
func (l *Load) ExpectFailure(when string) {
	l.volume.s.Eventually("I/O fails "+when, func() bool { return len(l.failures()) == len(l.workers) })
	l.Abandon()
}

// Abandon ends a load whose I/O may have failed, but may not have given wrong data.
func (l *Load) Abandon() {
	l.end()
	wrong := slices.DeleteFunc(l.failures(), func(err error) bool { return !errors.Is(err, errWrongData) })
	l.volume.s.Must("the I/O that was acknowledged", errors.Join(wrong...))
}
