package tracedat

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/input/format"
	"rdmascope/internal/input/ring"
)

// Limits, all far above what trace-cmd writes.
const (
	maxCPUs     = 1 << 16 // over all instances
	maxSections = 1 << 12
	maxText     = 64 << 20 // a header, an option, or a section once it is decompressed
	maxFormat   = 1 << 20  // one event's format file
	maxChunk    = 16 << 20 // of compressed pages, of which trace-cmd puts ten in one
)

// The options in use.
const (
	optionDone       = 0
	optionDate       = 1
	optionBuffer     = 3
	optionClock      = 4
	optionOffset     = 7
	optionHeaders    = 16
	optionFormats    = 18
	optionTaskNames  = 21
	optionBufferText = 22
)

// Result says what a file held besides the events passed on.
type Result struct {
	Version    int
	Unreadable int
	// Damage is why part of the events could not be read.
	Damage error
}

type file struct {
	data       io.ReaderAt
	size       int64
	geometry   ring.Geometry
	decoder    ring.Decoder
	names      map[int32]string
	streams    []*ring.Stream
	decompress decompressor
	shift      time.Duration
	// claimed is the sum of the streams' sizes. It exceeds the file's only if they overlap.
	claimed int64
	// damage is the first sign that some events are missing.
	damage error
	// taken is how much of the budget's memory the buffers take.
	budget *format.Budget
	taken  int64
}

// take claims memory until the file has been read.
func (f *file) take(memory int64) error {
	err := f.budget.Take(memory)
	if err == nil {
		f.taken += memory
	}
	return err
}

var (
	errLatency          = errors.New(`it holds a latency tracer's text and no events: record with "trace-cmd record -e"`)
	errTooManyCPUs      = errors.New("it has more CPU buffers than the limit of 65536")
	errTooManyInstances = errors.New("it has more instances or sections than the limit of 4096")
)

// Read passes the RDMA events of every instance in a file to sink, in time order.
func Read(data io.ReaderAt, size int64, sink event.Sink) (Result, error) {
	var budget format.Budget
	budget.Stored(size)
	return readWithin(&budget, data, size, sink)
}

func readWithin(budget *format.Budget, data io.ReaderAt, size int64, sink event.Sink) (Result, error) {
	f := &file{data: data, size: size, names: map[int32]string{}, budget: budget}
	defer func() {
		f.decompress.close()
		budget.Release(f.taken)
	}()
	version, err := f.readHeaders()
	if errors.Is(err, errCutShort) {
		return Result{}, fmt.Errorf("reading trace.dat: %w within its headers, before the first event: copy it again", err)
	}
	if err != nil {
		return Result{}, fmt.Errorf("reading trace.dat: %w", err)
	}
	f.decoder.Geometry = f.geometry
	var last event.Task
	f.decoder.TaskOf = func(pid int32) event.Task {
		if pid != last.PID || pid == 0 {
			last = event.Task{PID: pid, TGID: event.Unknown, Name: f.names[pid]}
		}
		return last
	}
	damage := ring.Merge(f.streams, ring.Forever, func(r *ring.Record) {
		r.Time += f.shift
		f.decoder.Decode(r, sink)
	})
	if errors.Is(damage, format.ErrLimit) {
		return Result{}, fmt.Errorf("reading trace.dat: %w", damage)
	}
	return Result{version, f.decoder.Unreadable, cmp.Or(f.damage, damage)}, nil
}

func (f *file) readHeaders() (version int, err error) {
	c := f.cursorAt(0)
	magic, versionText := c.bytes(int64(len(Magic))), c.cString()
	f.geometry.BigEndian = c.number(1) != 0
	c.bigEndian = f.geometry.BigEndian
	c.number(1) // the recording program's word size; the kernel's is in the page header
	f.geometry.PageSize = int(c.number(4))
	switch {
	case c.err != nil:
		return 0, c.err
	case string(magic) != Magic:
		return 0, errors.New("not a trace.dat file")
	case versionText == "6":
		return 6, f.readVersion6(c)
	case versionText == "7":
		return 7, f.readVersion7(c)
	}
	return 0, fmt.Errorf(`version %q is not supported, only 6 and 7: try "trace-cmd convert --file-version 6"`, versionText)
}

func (f *file) readPageLayout(c *cursor) {
	c.cString()
	header := c.text(8)
	c.cString()
	c.skip(c.number(8))
	if c.err == nil {
		f.geometry, c.err = ring.ParseGeometry(header, f.geometry.BigEndian)
	}
}

func (f *file) readFormats(c *cursor) {
	for systems := c.number(4); systems > 0 && c.err == nil; systems-- {
		c.cString()
		for events := c.number(4); events > 0 && c.err == nil; events-- {
			if text := c.text(8); c.err == nil {
				c.err = f.addFormat(text)
			}
		}
	}
}

func (f *file) addFormat(text string) error {
	if len(text) > maxFormat {
		return fmt.Errorf("%w: an event's format is over the limit of %d MiB", format.ErrLimit, maxFormat>>20)
	}
	if err := f.take(int64(len(text))); err != nil {
		return err
	}
	return f.decoder.AddFormat(text)
}

func (f *file) readTaskNames(c *cursor) {
	const entryCost = 64
	table := c.text(8)
	if c.err == nil {
		c.err = f.take(int64(len(table) + entryCost*strings.Count(table, "\n")))
	}
	if c.err == nil {
		ring.ParseTaskTable(table, func(pid int32, name string) { f.names[pid] = name })
	}
}

// readShift applies --date and --ts-offset, as trace-cmd report does.
func (f *file) readShift(option uint64, text string) {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 0, 64) // a shift only changes the times shown
	if option == optionDate {
		n *= int64(time.Microsecond)
	}
	f.shift += time.Duration(n)
}

func (f *file) readVersion6(c *cursor) error {
	pageSize := f.geometry.PageSize
	f.readPageLayout(c)
	f.geometry.PageSize = pageSize
	for formats := c.number(4); formats > 0 && c.err == nil; formats-- {
		c.skip(c.number(8)) // ftrace's own events
	}
	f.readFormats(c)
	c.skip(c.number(4)) // kernel symbols
	c.skip(c.number(4)) // printk formats
	f.readTaskNames(c)
	cpus := c.number(4)

	var instances []int64
	label := string(c.bytes(int64(len(labelPages))))
	if label == labelOptions {
		for option := c.number(2); option != optionDone && c.err == nil; option = c.number(2) {
			body := c.sub(c.number(4))
			switch option {
			case optionBuffer:
				instances = append(instances, int64(body.number(8)))
				if len(instances) > maxSections {
					return errTooManyInstances
				}
			case optionDate, optionOffset:
				f.readShift(option, body.cString())
			}
		}
		label = string(c.bytes(int64(len(labelPages))))
	}
	if c.err == nil && label != labelPages {
		return errLatency
	}
	if err := f.readCPUs6(c, cpus); err != nil {
		return err
	}
	for _, offset := range instances {
		err := f.readCPUs6(f.cursorAt(offset+int64(len(labelPages))), cpus)
		if errors.Is(err, errCutShort) {
			f.damage = err // the instances before it are still there
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f *file) readCPUs6(c *cursor, cpus uint64) error {
	if cpus > maxCPUs {
		return errTooManyCPUs
	}
	for cpu := uint64(0); cpu < cpus && c.err == nil; cpu++ {
		if offset, size := c.number(8), c.number(8); c.err == nil {
			c.err = f.addStream(int(cpu), f.geometry, offset, size, false)
		}
	}
	return c.err
}
