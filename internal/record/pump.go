package record

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/input/ring"
	"rdmascope/internal/linux/tracefs"
)

const (
	// pollInterval is far below the time in which connections can fill a buffer.
	pollInterval = 50 * time.Millisecond
	// commitSlack allows for an event that has been given its timestamp but cannot be read yet.
	commitSlack = 20 * time.Millisecond
	// queuedBatches lets the output stall for about a minute before the kernel's buffers start to fill.
	queuedBatches = 1200
	// maxQueuedBytes bounds that queue under a flood. Beyond it the kernel drops events, and counts them.
	maxQueuedBytes = 256 << 20
	// maxPagesPerPoll keeps one flooded CPU from starving the others.
	maxPagesPerPoll = 2048
)

// batch is the pages of one poll, indexed as Recorder.cpus is.
type batch struct {
	pages    [][][]byte
	size     int
	complete time.Duration // no later batch has an event before this
	last     bool
}

type cpuBuffer struct {
	buffer tracefs.Buffer
	stream ring.Stream
	queue  [][]byte
	lost   int64 // as far as reported
}

func (r *Recorder) openBuffers() error {
	numbers, err := r.instance.CPUs()
	if err != nil {
		return err
	}
	for _, number := range numbers {
		buffer, err := r.instance.OpenBuffer(number)
		if errors.Is(err, unix.ENODEV) { // the CPU has never been online
			continue
		} else if err != nil {
			return err
		}
		cpu := &cpuBuffer{buffer: buffer}
		cpu.stream = ring.Stream{CPU: number, Geometry: r.header.Geometry, NextPage: cpu.nextPage}
		r.cpus = append(r.cpus, cpu)
	}
	return nil
}

func (c *cpuBuffer) nextPage() ([]byte, error) {
	if len(c.queue) == 0 {
		return nil, nil
	}
	page := c.queue[0]
	c.queue[0], c.queue = nil, c.queue[1:]
	return page, nil
}

// collect only empties the kernel's buffers, so that slow decoding or output loses nothing.
func (r *Recorder) collect(batches chan<- batch) {
	defer close(batches)
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for stopped := false; ; {
		if !stopped {
			select {
			case <-r.stop:
				stopped = true
			case <-ticker.C:
			}
		}
		if !stopped && r.queued.Load() > maxQueuedBytes {
			continue
		}
		b, drained := r.poll()
		b.last = stopped && drained
		r.queued.Add(int64(b.size))
		batches <- b
		if b.last {
			return
		}
	}
}

func (r *Recorder) poll() (b batch, drained bool) {
	b, drained = batch{pages: make([][][]byte, len(r.cpus)), complete: monotonicNow() - commitSlack}, true
	page := make([]byte, r.header.Geometry.PageSize)
	for i, cpu := range r.cpus {
		for len(b.pages[i]) < maxPagesPerPoll {
			ok, err := cpu.buffer.ReadPage(page)
			r.fail(err)
			if !ok {
				break
			}
			b.pages[i], b.size, page = append(b.pages[i], page), b.size+len(page), make([]byte, len(page))
		}
		if n := len(b.pages[i]); n == maxPagesPerPoll {
			b.complete, drained = min(b.complete, r.header.Geometry.StartOf(b.pages[i][n-1])), false
		}
	}
	return b, drained
}

func monotonicNow() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for a bad clock or address
	return time.Duration(now.Nano())
}

func (r *Recorder) deliver(batches <-chan batch, decoder *ring.Decoder) {
	defer close(r.done)
	streams := make([]*ring.Stream, len(r.cpus))
	for i, cpu := range r.cpus {
		streams[i] = &cpu.stream
	}
	for b := range batches {
		for i, pages := range b.pages {
			r.cpus[i].queue = append(r.cpus[i].queue, pages...)
		}
		r.mutex.Lock()
		r.tasks.allowRefresh()
		r.mutex.Unlock()
		until := b.complete
		if b.last {
			until = ring.Forever
		}
		r.fail(ring.Merge(streams, until, func(record *ring.Record) { r.take(record, decoder) }))
		r.queued.Add(-int64(b.size))
		if r.options.Tick != nil {
			r.options.Tick(b.complete)
		}
	}
	// The kernel reports lost events in the next page, but no page may have followed the last loss.
	for _, cpu := range r.cpus {
		if lost := r.unreportedLoss(cpu); lost > 0 {
			r.take(&ring.Record{Time: monotonicNow(), CPU: cpu.stream.CPU, Lost: lost}, decoder)
		}
	}
}

func (r *Recorder) take(record *ring.Record, decoder *ring.Decoder) {
	if record.Lost != 0 {
		r.countLoss(record)
	}
	if r.options.Keep && record.Data != nil {
		r.mutex.Lock()
		r.store.add(record)
		r.tasks.lookUp(r.header.Geometry.PIDOf(record)) // while the kernel still knows the name
		r.mutex.Unlock()
	}
	if r.options.Each != nil {
		decoder.Decode(record, r.options.Each)
	}
}

// countLoss corrects a record's Lost from the CPU's statistics, because a full page has no room for the number.
func (r *Recorder) countLoss(record *ring.Record) {
	for _, cpu := range r.cpus {
		if cpu.stream.CPU != record.CPU {
			continue
		}
		if unreported := r.unreportedLoss(cpu); record.Lost == ring.Uncounted || record.Lost > unreported {
			record.Lost = unreported
		}
		cpu.lost += record.Lost
		r.mutex.Lock()
		r.lost += record.Lost
		r.mutex.Unlock()
	}
}

func (r *Recorder) unreportedLoss(cpu *cpuBuffer) int64 {
	total, err := r.instance.Lost(cpu.stream.CPU)
	r.fail(err)
	return max(0, total-cpu.lost)
}

func (r *Recorder) fail(err error) {
	if err == nil {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.failure == nil {
		r.failure = err
	}
}
