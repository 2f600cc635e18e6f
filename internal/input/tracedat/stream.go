package tracedat

import (
	"errors"
	"fmt"

	"rdmascope/internal/input/format"
	"rdmascope/internal/input/ring"
)

// addStream adds one CPU's pages, which take size bytes of the file from offset.
func (f *file) addStream(cpu int, geometry ring.Geometry, offset, size uint64, compressed bool) error {
	if len(f.streams) == maxCPUs {
		return errTooManyCPUs
	}
	if err := geometry.Check(); err != nil || size == 0 {
		return err
	}
	if offset >= uint64(f.size) {
		f.damage = errCutShort
		return nil
	}
	if left := uint64(f.size) - offset; size > left {
		size, f.damage = left, errCutShort
	}
	f.claimed += int64(size)
	if f.claimed > f.size {
		return errors.New("its CPU buffers overlap")
	}
	c := f.cursorAt(int64(offset))
	stream := &ring.Stream{CPU: cpu, Geometry: geometry}
	f.streams = append(f.streams, stream)
	if compressed {
		stream.NextPage = f.compressedPages(c, geometry.PageSize)
		return nil
	}
	stream.NextPage = plainPages(c.sub(size), int64(geometry.PageSize))
	return f.take(min(int64(size), int64(geometry.PageSize)))
}

// plainPages gives a short last page if the file is cut there.
func plainPages(c *cursor, pageSize int64) func() ([]byte, error) {
	var page []byte
	return func() ([]byte, error) {
		if c.offset == c.end || c.err != nil {
			return nil, c.err
		}
		page = c.into(page, min(pageSize, c.end-c.offset))
		return page, c.err
	}
}

// compressedPages reads a count of chunks, and then the chunks. Each holds several pages.
func (f *file) compressedPages(c *cursor, pageSize int) func() ([]byte, error) {
	var chunk, rest []byte
	var taken int64
	claim := func(size int64) error {
		if size > maxChunk {
			return fmt.Errorf("%w: a chunk of pages decompresses to more than the limit of %d MiB", format.ErrLimit, maxChunk>>20)
		}
		if err := f.take(max(0, size-taken)); err != nil {
			return err
		}
		taken = max(taken, size)
		return f.budget.Decompress(size)
	}
	chunks := c.number(4)
	return func() ([]byte, error) {
		for len(rest) < pageSize {
			if chunks == 0 || c.err != nil {
				return nil, c.err
			}
			chunks--
			chunk = f.decompress.block(c, chunk[:0], claim)
			rest = chunk
		}
		page := rest[:pageSize]
		rest = rest[pageSize:]
		return page, nil
	}
}
