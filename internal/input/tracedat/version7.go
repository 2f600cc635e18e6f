package tracedat

import (
	"errors"
	"fmt"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/input/format"
)

func (f *file) readVersion7(c *cursor) error {
	f.decompress.name = c.cString()
	c.cString()
	firstOptions := c.number(8)
	if c.err != nil {
		return c.err
	}
	err := f.followOptions(firstOptions)
	if errors.Is(err, errCutShort) && len(f.streams) == 0 {
		f.damage = err
		return f.salvage(c.offset)
	}
	if errors.Is(err, errCutShort) {
		f.damage = err
		return nil
	}
	return err
}

// followOptions reads the chain of option sections, which says where everything else is.
func (f *file) followOptions(next uint64) (err error) {
	var buffers []*cursor
	for count := 0; next != 0 && err == nil; count++ {
		c := f.section(next)
		next = 0
		for option := uint64(1); option != optionDone && c.err == nil; {
			option = c.number(2)
			switch body := c.sub(c.number(4)); {
			case c.err != nil:
			case count == maxSections || len(buffers) == maxSections:
				return errTooManyInstances
			case option == optionDone:
				next = body.number(8)
			case option == optionBuffer:
				buffers = append(buffers, body)
			default:
				c.err = f.readOption(option, body)
			}
		}
		err = c.err
	}
	if err != nil && !errors.Is(err, errCutShort) {
		return err
	}
	for _, body := range buffers {
		if err := f.readCPUs7(body); err != nil {
			return err
		}
	}
	return err
}

func (f *file) readOption(option uint64, body *cursor) error {
	switch option {
	case optionHeaders, optionFormats, optionTaskNames:
		if offset := body.number(8); body.err == nil {
			return f.readSection(option, offset)
		}
		return body.err
	case optionBufferText:
		return errLatency
	case optionDate, optionOffset:
		f.readShift(option, body.cString())
	}
	return nil
}

func (f *file) readSection(id, offset uint64) error {
	c := f.section(offset)
	switch id {
	case optionHeaders:
		f.readPageLayout(c)
	case optionFormats:
		f.readFormats(c)
	case optionTaskNames:
		f.readTaskNames(c)
	}
	return c.err
}

// sectionHeader reads an id, flags, a description and a size. The id is that of the option that points to the section.
func (f *file) sectionHeader(offset uint64) (c *cursor, id uint64, compressed bool, size uint64) {
	c = f.cursorAt(int64(offset))
	id = c.number(2)
	compressed = c.number(2)&1 != 0
	c.number(4)
	return c, id, compressed, c.number(8)
}

func (f *file) section(offset uint64) *cursor {
	c, _, compressed, size := f.sectionHeader(offset)
	if !compressed {
		return c.sub(size)
	}
	return c.over(f.decompress.block(c, nil, func(size int64) error {
		if size > maxText {
			return fmt.Errorf("%w: a section decompresses to more than the limit of %d MiB", format.ErrLimit, maxText>>20)
		}
		return f.take(size)
	}))
}

func (f *file) readCPUs7(c *cursor) error {
	header, _, compressed, _ := f.sectionHeader(c.number(8))
	if header.err != nil {
		return header.err
	}
	c.cString() // the instance
	c.cString() // its clock
	geometry := f.geometry
	geometry.PageSize = int(c.number(4))
	for cpus := c.number(4); cpus > 0 && c.err == nil; cpus-- {
		if cpu, offset, size := c.number(4), c.number(8), c.number(8); c.err == nil {
			c.err = f.addStream(int(cpu), geometry, offset, size, compressed)
		}
	}
	return c.err
}

// salvage reads the sections in the order in which they lie. trace-cmd writes the option that locates each CPU's pages
// last, so a file that is cut short has lost it. The CPUs' numbers are then unknown.
func (f *file) salvage(offset int64) error {
	for range maxSections {
		c, id, compressed, size := f.sectionHeader(uint64(offset))
		if c.err != nil {
			break
		}
		end := c.offset + int64(min(size, uint64(f.size-c.offset)))
		var err error
		switch id {
		case optionHeaders, optionFormats, optionTaskNames:
			err = f.readSection(id, uint64(offset))
		case optionBuffer:
			err = f.salvagePages(c.offset, end, compressed)
		}
		if err != nil {
			return err
		}
		offset = end
	}
	if len(f.streams) == 0 {
		return errCutShort
	}
	return nil
}

// salvagePages finds the CPUs in a buffer's section. Each starts at a multiple of the page size.
func (f *file) salvagePages(start, end int64, compressed bool) error {
	if err := f.geometry.Check(); err != nil {
		return err
	}
	endOfCPU := f.endOfPlainCPU
	if compressed {
		endOfCPU = f.endOfCompressedCPU
	}
	for {
		start = int64(roundUp(int(start), f.geometry.PageSize))
		if start >= end {
			return nil
		}
		next := endOfCPU(start, end)
		if err := f.addStream(event.Unknown, f.geometry, uint64(start), uint64(next-start), compressed); err != nil {
			return err
		}
		start = next
	}
}

// endOfPlainCPU is where the time that starts each page runs backwards.
func (f *file) endOfPlainCPU(start, end int64) int64 {
	var latest time.Duration
	for offset := start; offset < end; offset += int64(f.geometry.PageSize) {
		at := time.Duration(f.cursorAt(offset).number(8))
		if at < latest {
			return offset
		}
		latest = at
	}
	return end
}

func (f *file) endOfCompressedCPU(start, end int64) int64 {
	c := f.cursorAt(start)
	for chunks := c.number(4); chunks > 0 && c.err == nil; chunks-- {
		stored := c.number(4)
		c.skip(4 + stored)
	}
	if c.err != nil {
		return end
	}
	return min(c.offset, end)
}
