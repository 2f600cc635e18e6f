package cli

import "rdmascope/internal/text"

// byteSize is a flag such as 512, 64K or 2GiB.
type byteSize struct {
	bytes int
	// bareUnit is what a number without a suffix counts, if not bytes.
	bareUnit int
}

func (s *byteSize) Set(word string) (err error) {
	s.bytes, err = text.ParseSize(word, max(s.bareUnit, 1))
	return err
}

func (s *byteSize) String() string {
	if s.bytes == 0 {
		return "0" // the help then shows no default
	}
	return text.Size(uint64(s.bytes))
}

func (*byteSize) Type() string { return "size" }
