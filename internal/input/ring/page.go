package ring

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Geometry is how a kernel lays out its pages: kernel/trace/ring_buffer.c.
type Geometry struct {
	BigEndian bool
	LongSize  int // of the kernel
	PageSize  int
}

const (
	timestampSize = 8
	minPageSize   = 256
	maxPageSize   = 1 << 20

	// Flags in a page's length word.
	missedEvents = 1 << 31
	missedStored = 1 << 30

	// A record starts with 5 bits of type and 27 of time. Types up to maxInlineType are lengths in words.
	typeBits      = 5
	deltaBits     = 27
	maxInlineType = 28
	typePadding   = 29
	typeExtend    = 30
	typeStamp     = 31
	stampBits     = 59
)

// ParseGeometry reads events/header_page.
func ParseGeometry(headerPage string, bigEndian bool) (Geometry, error) {
	g := Geometry{BigEndian: bigEndian}
	for line := range strings.Lines(headerPage) {
		field, err := parseField(strings.TrimPrefix(strings.TrimSpace(line), "field:"))
		switch {
		case err != nil:
		case field.name == "commit":
			g.LongSize = field.size
		case field.name == "data":
			g.PageSize = field.offset + field.size
		}
	}
	return g, g.Check()
}

// Check refuses a geometry that no kernel has.
func (g Geometry) Check() error {
	if g.LongSize != 4 && g.LongSize != 8 || g.PageSize < minPageSize || g.PageSize > maxPageSize {
		return fmt.Errorf("impossible ring buffer layout: pages of %d bytes, words of %d", g.PageSize, g.LongSize)
	}
	return nil
}

// ByteOrder reads and writes numbers.
type ByteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// Order is the kernel's byte order.
func (g Geometry) Order() ByteOrder {
	if g.BigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (g Geometry) headerSize() int { return timestampSize + g.LongSize }

// number reads all of b, which is 1, 2, 4 or 8 bytes long.
func (g Geometry) number(b []byte) uint64 {
	var n uint64
	switch {
	case g.BigEndian:
		for _, c := range b {
			n = n<<8 | uint64(c)
		}
	case len(b) == 4:
		n = uint64(binary.LittleEndian.Uint32(b))
	case len(b) == 8:
		n = binary.LittleEndian.Uint64(b)
	default:
		for i, c := range b {
			n |= uint64(c) << (8 * i)
		}
	}
	return n
}

// Uncounted is the Lost of a record before which the kernel dropped events without saying how many.
const Uncounted = -1

// Record is one event, still in the kernel's layout.
type Record struct {
	Time time.Duration
	CPU  int
	Data []byte
	Lost int64 // events dropped on this CPU just before
}

// ErrDamaged reports a page whose lengths do not add up.
var ErrDamaged = errors.New("damaged ring buffer page")

// Page walks the records of one page.
type Page struct {
	geometry Geometry
	rest     []byte
	time     uint64
	lost     int64
}

// Open starts on a page. The records point into it. A page that is cut short gives the records that are whole.
func (g Geometry) Open(page []byte) (Page, error) {
	if len(page) < g.headerSize() {
		return Page{}, ErrDamaged
	}
	p := Page{geometry: g, time: g.number(page[:timestampSize])}
	commit := g.number(page[timestampSize:g.headerSize()])
	data, length := page[g.headerSize():], int(commit&(missedStored-1))
	if length > len(data) && len(page) >= g.PageSize {
		return Page{}, ErrDamaged
	}
	p.rest = data[:min(length, len(data))]
	if commit&missedEvents != 0 {
		p.lost = Uncounted
		if commit&missedStored != 0 && length+g.LongSize <= len(data) {
			p.lost = max(Uncounted, int64(g.number(data[length:length+g.LongSize])))
		}
	}
	return p, nil
}

// Next fills in all of r but its CPU, and is false at the end of the page.
func (p *Page) Next(r *Record) (bool, error) {
	for len(p.rest) >= 4 {
		word := p.geometry.number(p.rest[:4])
		kind, delta := word&(1<<typeBits-1), word>>typeBits
		if p.geometry.BigEndian {
			kind, delta = word>>deltaBits, word&(1<<deltaBits-1)
		}
		if kind == typePadding && delta == 0 {
			break
		}
		if len(p.rest) < 8 {
			return false, ErrDamaged
		}
		start, end := uint64(4), 4+4*kind
		switch second := p.geometry.number(p.rest[4:8]); kind {
		case typeExtend:
			p.time, p.rest = p.time+second<<deltaBits+delta, p.rest[8:]
			continue
		case typeStamp:
			p.time, p.rest = p.time>>stampBits<<stampBits|second<<deltaBits|delta, p.rest[8:]
			continue
		case 0, typePadding:
			start, end = 8, 4+(second+3)&^3
		}
		if end < start || end > uint64(len(p.rest)) {
			return false, ErrDamaged
		}
		data := p.rest[start:end]
		p.time, p.rest = p.time+delta, p.rest[end:]
		if kind != typePadding { // an event that a filter discarded
			r.Time, r.Data, r.Lost, p.lost = time.Duration(p.time), data, p.lost, 0
			return true, nil
		}
	}
	return false, nil
}

// StartOf is the time at which a whole page starts.
func (g Geometry) StartOf(page []byte) time.Duration {
	return time.Duration(g.number(page[:timestampSize]))
}

// PIDOf is the thread that wrote a record, or 0 if the record is too short to say.
func (g Geometry) PIDOf(r *Record) int32 {
	if len(r.Data) < commonSize {
		return 0
	}
	return int32(g.number(r.Data[pidOffset:commonSize]))
}
