package input

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxLayers = 4 // of compression within compression
	// maxWindow covers "zstd --long" at its default.
	maxWindow = 128 << 20
	// maxSpool bounds the temporary copy of a compressed or piped trace.dat.
	maxSpool   = 16 << 30
	bufferSize = 256 << 10
)

var compressions = []struct {
	name, magic string
	open        func(io.Reader) (io.ReadCloser, error)
}{
	{"gzip", "\x1f\x8b", func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{"bzip2", "BZh", func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }},
	{"xz", "\xfd7zXZ\x00", func(r io.Reader) (io.ReadCloser, error) {
		x, err := xz.NewReader(r)
		return io.NopCloser(x), err
	}},
	{"zstd", "\x28\xb5\x2f\xfd", func(r io.Reader) (io.ReadCloser, error) {
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	}},
}

// stickyError keeps a reader's error for every later read, which bufio's Peek does not.
type stickyError struct {
	io.Reader
	err error
}

func (s *stickyError) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.Reader.Read(p)
	}
	if errors.Is(s.err, io.ErrUnexpectedEOF) {
		s.err = errors.New("the compressed data is cut short")
	}
	return n, s.err
}

func unpack(r io.Reader) (c content, closeAll func(), err error) {
	var layers []io.Closer
	closeAll = func() {
		for _, layer := range layers {
			layer.Close()
		}
	}
	if file, ok := r.(*os.File); ok {
		info, err := file.Stat()
		if err == nil && info.IsDir() {
			return c, closeAll, errors.New("this is a folder: name the files in it")
		}
		if at, _ := file.Seek(0, io.SeekCurrent); err == nil && info.Mode().IsRegular() && at == 0 {
			c.file = file
		}
	}
	for {
		c.Reader = bufio.NewReaderSize(&stickyError{Reader: r}, bufferSize)
		start, _ := c.Peek(8) // a shorter file is not compressed
		layer, err := decompressor(start, c.Reader)
		if layer == nil || err != nil {
			return c, closeAll, err
		}
		if r, c.file, layers = layer, nil, append(layers, layer); len(layers) > maxLayers {
			return c, closeAll, fmt.Errorf("compressed more than %d times over", maxLayers)
		}
	}
}

func decompressor(start []byte, r io.Reader) (io.ReadCloser, error) {
	for _, compression := range compressions {
		if bytes.HasPrefix(start, []byte(compression.magic)) {
			layer, err := compression.open(r)
			if err != nil {
				return nil, fmt.Errorf("decompressing with %s: %w", compression.name, err)
			}
			return layer, nil
		}
	}
	return nil, nil
}

// spool copies content to a nameless file. damage is why the copy is not whole.
func spool(c content) (file *os.File, damage, err error) {
	if file, err = os.CreateTemp("", "rdmascope-*"); err != nil {
		return nil, nil, fmt.Errorf("a compressed or piped trace.dat needs a temporary file: %w", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	switch _, err := io.CopyN(file, c, maxSpool); {
	case err == nil:
		return nil, nil, errors.Join(fmt.Errorf("larger than %d GiB: decompress it to a file first", maxSpool>>30), file.Close())
	case !errors.Is(err, io.EOF):
		damage = err
	}
	return file, damage, nil
}

// asUTF8 converts UTF-16, which Windows tools write with or without a byte order mark.
func asUTF8(r *bufio.Reader) io.Reader {
	start, _ := r.Peek(sniffSize) // the reader meets the error again
	var zeros [2]int
	for i, c := range start {
		if c == 0 {
			zeros[i%2]++
		}
	}
	order := unicode.LittleEndian
	switch mostly := len(start) / 4; {
	case bytes.HasPrefix(start, []byte("\xff\xfe")), zeros[1] > mostly && zeros[0] < mostly/4+1:
	case bytes.HasPrefix(start, []byte("\xfe\xff")), zeros[0] > mostly && zeros[1] < mostly/4+1:
		order = unicode.BigEndian
	default:
		return r
	}
	return transform.NewReader(r, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
}
