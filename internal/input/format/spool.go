package format

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// ErrSpool is wrapped by a failure of the temporary file.
var ErrSpool = errors.New("cannot use a temporary file in $TMPDIR")

// spoolInMemory is how much a Spool holds before it needs a file. A repacked dump of a usual host fits.
const spoolInMemory = 4 << 20

// Spool keeps streams so that they can be read at any offset. Its temporary file has no name, so nothing is left behind
// however the program ends.
type Spool struct {
	budget *Budget
	head   []byte
	tail   *os.File
	size   int64
	buffer []byte
}

// NewSpool returns an empty spool, which the caller closes.
func NewSpool(budget *Budget) *Spool { return &Spool{budget: budget} }

// Add copies r to its end. With an error, it also returns what came before that.
func (s *Spool) Add(r io.Reader) (*io.SectionReader, error) {
	if s.buffer == nil {
		s.buffer = make([]byte, 64<<10)
	}
	start := s.size
	var err error
	for err == nil {
		var n int
		n, err = r.Read(s.buffer)
		if writeErr := s.write(s.buffer[:n]); writeErr != nil {
			err = writeErr
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return io.NewSectionReader(s, start, s.size-start), err
}

func (s *Spool) write(p []byte) error {
	if err := s.budget.Unpack(int64(len(p))); err != nil {
		return err
	}
	n := min(len(p), spoolInMemory-len(s.head))
	s.head, s.size = append(s.head, p[:n]...), s.size+int64(n)
	if n == len(p) {
		return nil
	}
	n, err := s.writeTail(p[n:])
	s.size += int64(n)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrSpool, err)
	}
	return nil
}

func (s *Spool) writeTail(p []byte) (n int, err error) {
	if s.tail == nil {
		if s.tail, err = os.CreateTemp("", "rdmascope-*"); err != nil {
			return 0, err
		}
		if err := os.Remove(s.tail.Name()); err != nil {
			return 0, err
		}
	}
	return s.tail.Write(p)
}

// ReadAt reads what has been added.
func (s *Spool) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < int64(len(s.head)) {
		n = copy(p, s.head[offset:])
	}
	switch {
	case n == len(p):
		return n, nil
	case s.tail == nil:
		return n, io.EOF
	}
	more, err := s.tail.ReadAt(p[n:], offset+int64(n)-spoolInMemory)
	return n + more, err
}

// Close frees the temporary file.
func (s *Spool) Close() {
	s.budget.ReleaseUnpacked(s.size)
	if s.tail != nil {
		_ = s.tail.Close() // nothing in it is needed any more
	}
}
