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
	"rdmascope/internal/input/ring"
)

// Limits, all far above what trace-cmd writes.
const (
	maxCPUs     = 1 << 16 // over all instances
	maxSections = 1 << 12
	maxText     = 64 << 20 // a header, an option, or a section once it is decompressed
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
}

var errLatency = errors.New(`it holds a latency tracer's text and no events: record with "trace-cmd record -e"`)

// Read passes the RDMA events of every instance in a file to sink, in time order.
func Read(data io.ReaderAt, size int64, sink event.Sink) (Result, error) {
	f := &file{data: data, size: size, names: map[int32]string{}}
	defer f.decompress.close()
	version, err := f.readHeaders()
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
	return Result{version, f.decoder.Unreadable, damage}, nil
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
			text := c.text(8)
			c.err = cmp.Or(c.err, f.decoder.AddFormat(text))
		}
	}
}

func (f *file) readTaskNames(c *cursor) {
	ring.ParseTaskTable(c.text(8), func(pid int32, name string) { f.names[pid] = name })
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
			case optionDate, optionOffset:
				f.readShift(option, body.cString())
			}
		}
		label = string(c.bytes(int64(len(labelPages))))
	}
	if c.err == nil && label != labelPages {
		return errLatency
	}
	err := f.readCPUs6(c, cpus)
	for _, offset := range instances {
		err = cmp.Or(err, f.readCPUs6(f.cursorAt(offset+int64(len(labelPages))), cpus))
	}
	return err
}

func (f *file) readCPUs6(c *cursor, cpus uint64) error {
	for cpu := uint64(0); cpu < cpus && c.err == nil; cpu++ {
		offset, size := c.number(8), c.number(8)
		c.err = cmp.Or(c.err, f.addStream(int(cpu), f.geometry, offset, size, false))
	}
	return c.err
}

func (f *file) readVersion7(c *cursor) error {
	f.decompress.name = c.cString()
	c.cString()
	next := c.number(8)
	var buffers []*cursor
	for count := 0; next != 0 && c.err == nil; count++ {
		if count == maxSections {
			return errors.New("its options never end")
		}
		c, next = f.section(next), 0
		for option := uint64(1); option != optionDone && c.err == nil; {
			option = c.number(2)
			body := c.sub(c.number(4))
			switch option {
			case optionDone:
				next = body.number(8)
			case optionBuffer:
				buffers = append(buffers, body)
			default:
				c.err = cmp.Or(c.err, f.readOption(option, body))
			}
		}
	}
	for _, body := range buffers {
		c.err = cmp.Or(c.err, f.readCPUs7(body))
	}
	return c.err
}

func (f *file) readOption(option uint64, body *cursor) error {
	var read func(*cursor)
	switch option {
	case optionHeaders:
		read = f.readPageLayout
	case optionFormats:
		read = f.readFormats
	case optionTaskNames:
		read = f.readTaskNames
	case optionBufferText:
		return errLatency
	case optionDate, optionOffset:
		f.readShift(option, body.cString())
		return nil
	default:
		return nil
	}
	c := f.section(body.number(8))
	read(c)
	return cmp.Or(body.err, c.err)
}

// sectionHeader reads an id, flags, a description and a size.
func (f *file) sectionHeader(offset uint64) (c *cursor, compressed bool, size uint64) {
	c = f.cursorAt(int64(offset))
	c.number(2)
	compressed = c.number(2)&1 != 0
	c.number(4)
	return c, compressed, c.number(8)
}

func (f *file) section(offset uint64) *cursor {
	c, compressed, size := f.sectionHeader(offset)
	if !compressed {
		return c.sub(size)
	}
	return c.over(f.decompress.block(c, nil))
}

func (f *file) readCPUs7(c *cursor) error {
	header, compressed, _ := f.sectionHeader(c.number(8))
	c.cString() // the instance
	c.cString() // its clock
	geometry := f.geometry
	geometry.PageSize = int(c.number(4))
	for cpus := c.number(4); cpus > 0 && c.err == nil; cpus-- {
		cpu, offset, size := c.number(4), c.number(8), c.number(8)
		c.err = cmp.Or(c.err, header.err, f.addStream(int(cpu), geometry, offset, size, compressed))
	}
	return c.err
}

func (f *file) addStream(cpu int, geometry ring.Geometry, offset, size uint64, compressed bool) error {
	if len(f.streams) == maxCPUs {
		return fmt.Errorf("it has more than %d CPU buffers", maxCPUs)
	}
	if err := geometry.Check(); err != nil || size == 0 {
		return err
	}
	c, pageSize := f.cursorAt(int64(offset)), geometry.PageSize
	var chunk, rest []byte
	left := size / uint64(pageSize)
	if compressed {
		left = c.number(4) // chunks
	}
	next := func() ([]byte, error) {
		for len(rest) < pageSize {
			if left == 0 || c.err != nil {
				return nil, c.err
			}
			if left--; compressed {
				chunk = f.decompress.block(c, chunk[:0])
			} else {
				chunk = c.into(chunk, int64(pageSize))
			}
			rest = chunk
		}
		page := rest[:pageSize]
		rest = rest[pageSize:]
		return page, nil
	}
	f.streams = append(f.streams, &ring.Stream{CPU: cpu, Geometry: geometry, NextPage: next})
	return nil
}
