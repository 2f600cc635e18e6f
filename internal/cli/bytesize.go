package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// byteSize is a flag such as 512, 64K or 2GiB.
type byteSize struct {
	bytes int
	// bareUnit is what a number without a suffix counts.
	bareUnit int
}

var sizeSuffixes = []string{"K", "M", "G"}

func (s *byteSize) Set(text string) error {
	number, unit := strings.ToUpper(strings.TrimSpace(text)), max(s.bareUnit, 1)
	if cut, ok := strings.CutSuffix(number, "B"); ok {
		number, unit = strings.TrimSuffix(cut, "I"), 1
	}
	for i, suffix := range sizeSuffixes {
		if cut, ok := strings.CutSuffix(number, suffix); ok {
			number, unit = cut, 1<<(10*(i+1))
			break
		}
	}
	n, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil || n <= 0 || n > math.MaxInt/unit {
		return errors.New("it takes a size above zero, such as 512, 64K or 2G")
	}
	s.bytes = n * unit
	return nil
}

func (s *byteSize) String() string {
	n, suffix := s.bytes, ""
	for _, larger := range sizeSuffixes {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, suffix = n/1024, larger
	}
	return strconv.Itoa(n) + suffix
}

func (*byteSize) Type() string { return "size" }
