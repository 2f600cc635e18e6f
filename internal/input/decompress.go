package input

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"rdmascope/internal/input/format"
)

const (
	maxLayers = 4 // of compression within compression
	// maxWindow bounds the history that a decompressor keeps. It covers "xz -9", and "zstd --long" at its default.
	maxWindow = 128 << 20
	// maxInnerWindow holds for compression within compression, whose windows add up. It covers both programs' defaults.
	maxInnerWindow = 16 << 20
	bufferSize     = 256 << 10
)

type compression struct {
	name, magic string
	open        func(r io.Reader, window uint32) (io.ReadCloser, error)
}

var compressions = []compression{
	{"gzip", "\x1f\x8b", func(r io.Reader, _ uint32) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{"bzip2", "BZh", func(r io.Reader, _ uint32) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }},
	{"xz", "\xfd7zXZ\x00", openXZ},
	{"zstd", "\x28\xb5\x2f\xfd", openZstd},
	{"zstd", "\x50\x2a\x4d\x18", openZstd}, // pzstd starts with a skippable frame
}

func openXZ(r io.Reader, window uint32) (io.ReadCloser, error) {
	x, err := xz.NewReader(r, window)
	return io.NopCloser(x), err
}

func openZstd(r io.Reader, window uint32) (io.ReadCloser, error) {
	z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(window)))
	if err != nil {
		return nil, err
	}
	return z.IOReadCloser(), nil
}

// cutShortError is not io.ErrUnexpectedEOF itself, which io.ReadFull also gives at the end of a complete file.
type cutShortError struct{}

func (cutShortError) Error() string        { return "the compressed data is cut short" }
func (cutShortError) Is(target error) bool { return target == io.ErrUnexpectedEOF }

// plainError rewords what the decompressors say.
func plainError(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, xz.ErrBuf):
		return cutShortError{}
	case errors.Is(err, xz.ErrMemlimit), errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("%w: decompressing it needs more memory than the limit of %d MiB, or %d MiB inside another compression; if it is genuine, decompress it first",
			format.ErrLimit, maxWindow>>20, maxInnerWindow>>20)
	}
	return err
}

// layer is a file's content at one level of compression. It keeps its error for every later read, which bufio's Peek
// does not, and it ends when the command is interrupted.
type layer struct {
	io.Reader
	budget       *format.Budget
	decompressed bool
	err          error
}

func (l *layer) Read(p []byte) (n int, err error) {
	if l.err == nil {
		l.err = l.budget.Err()
	}
	if l.err != nil {
		return 0, l.err
	}
	n, err = l.Reader.Read(p)
	if err == nil && l.decompressed {
		err = l.budget.Decompress(int64(n))
	}
	l.err = plainError(err)
	return n, l.err
}

// decompress sets file's reader to the content of stored, with every layer of compression undone. The caller calls
// closeAll in any case. size is that of stored, or 0 if it is not known.
func decompress(file *format.File, stored io.Reader, size int64) (closeAll func(), err error) {
	var opened []io.Closer
	closeAll = func() {
		for _, decompressor := range opened {
			decompressor.Close()
		}
		opened, file.Reader = nil, nil
	}
	buffer := bufferSize
	if size > 0 { // a folder may hold many thousands of small files
		buffer = int(min(bufferSize, size+format.SniffSize))
	}
	file.Reader = bufio.NewReaderSize(&layer{Reader: stored, budget: file.Budget}, buffer)
	for {
		c, ok := compressionOf(file.Reader)
		if !ok {
			return closeAll, nil
		}
		if len(opened) == maxLayers {
			return closeAll, fmt.Errorf("it is compressed more than %d times over", maxLayers)
		}
		window := uint32(maxWindow)
		if len(opened) > 0 {
			window = maxInnerWindow
		}
		decompressor, err := c.open(file.Reader, window)
		if err != nil {
			return closeAll, fmt.Errorf("decompressing with %s: %w", c.name, plainError(err))
		}
		opened = append(opened, decompressor)
		file.Section, file.Compressed = nil, true
		file.Reader = bufio.NewReaderSize(&layer{Reader: decompressor, budget: file.Budget, decompressed: true}, bufferSize)
	}
}

func compressionOf(r *bufio.Reader) (compression, bool) {
	start, _ := r.Peek(8) // a shorter file is not compressed
	for _, c := range compressions {
		if bytes.HasPrefix(start, []byte(c.magic)) {
			return c, true
		}
	}
	return compression{}, false
}
