package logs

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"rdmascope/internal/logs/keyword"
	"rdmascope/internal/message"
	"rdmascope/internal/rdmastack"
)

// format is a message of a driver or a consumer, ready to be matched. Its functions do their work on first use, so a
// message that a log does not have costs only the search for its keywords.
type format struct {
	message.Message
	// order is its place among all messages.
	order int
	// role is 0 where the code decides. repeats is set if no error can come of it.
	role    message.Role
	repeats bool

	pattern, each func() *regexp.Regexp
	// frames has a pattern for each of Stack, and conditions one for each Is of When.
	frames, conditions func() []*regexp.Regexp
	literals           func() []string
	outline            func() *outline
	digitKinds         func() *digitKinds
	// These say what its example is like, and so what the program's own lines are like.
	quiet, looksLikeCode, opensLine func() bool
}

type formatSet struct {
	formats  []*format
	examples []string
	keywords []string
	// index is for a reader that has no other words to look for.
	index func() *keyword.Index
	// byKeyword has the formats for each keyword, with the fallbacks last.
	byKeyword [][]*format
}

var allFormats = sync.OnceValue(func() *formatSet { return newFormatSet(rdmastack.Messages()) })

func newFormatSet(messages []message.Message) *formatSet {
	set, numbers := &formatSet{}, map[string]int{}
	for i, m := range messages {
		f := newFormat(m, i)
		set.formats, set.examples = append(set.formats, f), append(set.examples, m.Example)
		for _, word := range m.SearchWords() {
			word = strings.ToLower(word)
			if _, known := numbers[word]; !known {
				numbers[word] = len(set.keywords)
				set.keywords, set.byKeyword = append(set.keywords, word), append(set.byKeyword, nil)
			}
			set.byKeyword[numbers[word]] = append(set.byKeyword[numbers[word]], f)
		}
	}
	for _, formats := range set.byKeyword {
		slices.SortStableFunc(formats, func(a, b *format) int { return a.precedence() - b.precedence() })
	}
	set.index = sync.OnceValue(func() *keyword.Index { return keyword.New(set.keywords, set.examples) })
	return set
}

func newFormat(m message.Message, order int) *format {
	f := &format{Message: m, order: order, role: m.Role}
	if f.role == 0 && m.Fact != "" && m.Call == "" && m.Says == "" && m.Cause.Causes == nil && m.When == nil {
		f.role = message.Informs
	}
	f.repeats = (f.role == message.Informs || f.role == message.Healthy) && m.When == nil && m.Fact != message.ProcessFailed
	f.pattern = sync.OnceValue(func() *regexp.Regexp { return message.Compile(f.Pattern) })
	f.each = sync.OnceValue(func() *regexp.Regexp { return message.Compile(f.Each) })
	f.frames = sync.OnceValue(func() (frames []*regexp.Regexp) {
		for _, function := range f.Stack {
			frames = append(frames, message.Compile(function))
		}
		return frames
	})
	f.conditions = sync.OnceValue(func() (conditions []*regexp.Regexp) {
		for _, c := range f.When {
			conditions = append(conditions, message.Compile("(?i)"+c.Is))
		}
		return conditions
	})
	f.literals = sync.OnceValue(func() []string { return message.Literals(f.Pattern) })
	f.outline = sync.OnceValue(func() *outline { return new(outlineOf(f.pattern())) })
	f.digitKinds = sync.OnceValue(func() *digitKinds { return digitKindsOf(f.pattern()) })
	f.quiet = sync.OnceValue(func() bool {
		at := f.pattern().FindStringIndex(f.Example + "\n")
		return at != nil && quietLevel(f.Example[:min(at[1], len(f.Example))])
	})
	f.opensLine = sync.OnceValue(func() bool {
		at := f.pattern().FindStringIndex(f.Example + "\n")
		return at != nil && at[0] == 0
	})
	f.looksLikeCode = sync.OnceValue(func() bool { return resemblesCode(f.Example) })
	return f
}

// hasOwnReading is false for a message that leaves its words and causes to its code, unless one of its cases holds.
func (f *format) hasOwnReading() bool {
	return f.Notice != "" || f.role != 0 || f.Says != "" || f.Because != "" || f.Cause.Causes != nil || f.Fix != "" || f.Confirm != ""
}

// precedence is lower for the format that counts where two overlap.
func (f *format) precedence() int {
	switch {
	case f.Fallback:
		return 2
	case f.role == message.Harmless:
		return 0
	}
	return 1
}
