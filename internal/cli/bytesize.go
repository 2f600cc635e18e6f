package cli

import (
	"strings"

	"rdmascope/internal/text"
)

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

// String gives a default as it would be typed, such as "64K".
func (s *byteSize) String() string {
	return strings.NewReplacer(" bytes", "", " ", "", "iB", "").Replace(text.Size(uint64(s.bytes)))
}

func (*byteSize) Type() string { return "size" }
