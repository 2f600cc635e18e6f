package tracedat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"rdmascope/internal/input/format"
)

var errCutShort = errors.New("the file is cut short or damaged")

// cursor reads on from a position. After an error it gives only zeros, so that callers check once.
type cursor struct {
	data        io.ReaderAt
	offset, end int64
	bigEndian   bool
	err         error
}

func (f *file) cursorAt(offset int64) *cursor {
	return &cursor{data: f.data, offset: offset, end: f.size, bigEndian: f.geometry.BigEndian}
}

// over is a cursor on decompressed data.
func (c *cursor) over(data []byte) *cursor {
	return &cursor{data: bytes.NewReader(data), end: int64(len(data)), bigEndian: c.bigEndian, err: c.err}
}

func (c *cursor) skip(n uint64) {
	if c.err == nil && (c.offset < 0 || c.offset > c.end || n > uint64(c.end-c.offset)) {
		c.err = errCutShort
	}
	if c.err == nil {
		c.offset += int64(n)
	}
}

// sub splits off the next n bytes.
func (c *cursor) sub(n uint64) *cursor {
	sub := *c
	c.skip(n)
	sub.end, sub.err = c.offset, c.err
	return &sub
}

func (c *cursor) into(buffer []byte, n int64) []byte {
	start := c.offset
	c.skip(uint64(n))
	if c.err == nil && n > maxText {
		c.err = fmt.Errorf("%w: a part of it is over the limit of %d MiB", format.ErrLimit, maxText>>20)
	}
	if c.err != nil {
		return nil
	}
	buffer = slices.Grow(buffer[:0], int(n))[:n]
	if read, err := c.data.ReadAt(buffer, start); read < len(buffer) {
		c.err = err
		return nil
	}
	return buffer
}

func (c *cursor) bytes(n int64) []byte { return c.into(nil, n) }

func (c *cursor) number(size int64) (n uint64) {
	b := c.bytes(size)
	if !c.bigEndian {
		slices.Reverse(b)
	}
	for _, digit := range b {
		n = n<<8 | uint64(digit)
	}
	return n
}

// text reads a string that follows its own length.
func (c *cursor) text(lengthSize int64) string { return string(c.bytes(int64(c.number(lengthSize)))) }

func (c *cursor) cString() string {
	const longest = 256
	ahead := *c
	text, _, found := bytes.Cut(ahead.bytes(min(longest, c.end-c.offset)), []byte{0})
	if !found && c.err == nil {
		c.err = errCutShort
	}
	c.skip(uint64(len(text)) + 1)
	return string(text)
}

type decompressor struct {
	name       string
	zstd       *zstd.Decoder
	compressed []byte
}

// block reads two sizes and the compressed data that follows them, into out if that is large enough.
// claim is given the size of the result first, and may refuse it.
func (d *decompressor) block(c *cursor, out []byte, claim func(size int64) error) []byte {
	stored, size := c.number(4), c.number(4)
	d.compressed = c.into(d.compressed, int64(stored))
	if c.err == nil {
		c.err = claim(int64(size))
	}
	if c.err != nil {
		return nil
	}
	if cap(out) < int(size) {
		out = make([]byte, 0, size)
	}
	if out, c.err = d.expand(out, int64(size)); c.err != nil {
		c.err = fmt.Errorf("decompressing with %q: %w", d.name, c.err)
		return nil
	}
	return out
}

func (d *decompressor) expand(out []byte, size int64) (_ []byte, err error) {
	switch d.name {
	case "zstd":
		if d.zstd == nil {
			// The output may not grow beyond the size that was claimed for it.
			if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxText), zstd.WithDecodeAllCapLimit(true)); err != nil {
				return nil, err
			}
		}
		return d.zstd.DecodeAll(d.compressed, out)
	case "zlib":
		r, err := zlib.NewReader(bytes.NewReader(d.compressed))
		if err != nil {
			return nil, err
		}
		_, err = io.ReadFull(r, out[:size])
		return out[:size], err
	}
	return nil, errors.New("only zstd and zlib are supported")
}

func (d *decompressor) close() {
	if d.zstd != nil {
		d.zstd.Close()
	}
}
