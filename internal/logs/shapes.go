package logs

import (
	"regexp"
	"regexp/syntax"
	"slices"
)

// A large log repeats a few errors with other numbers. A pattern cannot tell those lines apart, so it runs once for all of them.

// mostShapes bounds the memory of a search, for a log in which no two lines are alike.
const mostShapes = 512

// digitKinds maps each byte to the first that a pattern takes in just the same places. Only digits are ever mapped to another.
type digitKinds [256]byte

func digitKindsOf(pattern *regexp.Regexp) *digitKinds {
	tree, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		panic(err) // it has been compiled
	}
	program, _ := syntax.Compile(tree.Simplify()) // it never fails
	kinds := &digitKinds{}
	for c := range kinds {
		kinds[c] = byte(c)
	}
	for digit := '1'; digit <= '9'; digit++ {
		for lower := digit - 1; lower >= '0'; lower-- {
			if !slices.ContainsFunc(program.Inst, func(step syntax.Inst) bool { return step.MatchRune(digit) != step.MatchRune(lower) }) {
				kinds[digit] = byte(lower)
			}
		}
	}
	return kinds
}

// shapes remembers where patterns have matched. The zero value is ready for use.
type shapes struct {
	matches map[shape][]int
	buffer  []byte
}

type shape struct {
	format *format
	text   string
}

// find is FindStringSubmatchIndex for the format's pattern.
func (s *shapes) find(f *format, text string) []int {
	s.buffer = append(s.buffer[:0], text...)
	for kinds, buffer, i := f.digitKinds(), s.buffer, 0; i < len(buffer); i++ {
		buffer[i] = kinds[buffer[i]]
	}
	at, known := s.matches[shape{f, string(s.buffer)}]
	if !known {
		if s.matches == nil || len(s.matches) == mostShapes {
			s.matches = map[shape][]int{}
		}
		at = f.pattern().FindStringSubmatchIndex(text)
		s.matches[shape{f, string(s.buffer)}] = at
	}
	return slices.Clone(at)
}
