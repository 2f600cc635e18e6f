package logs

import (
	"cmp"
	"slices"
	"strings"

	"rdmascope/internal/logs/keyword"
	"rdmascope/internal/message"
)

// claim is the part of a file's text that a message takes.
type claim struct {
	format     *format
	start, end int
}

func (c claim) overlaps(other claim) bool { return c.start < other.end && other.start < c.end }

// match is one occurrence of a message.
type match struct {
	claim
	window *window
	// from and to bound it in the window. at has the offsets of its groups, as package regexp gives them.
	from, to int
	at       []int
	// decoded has the groups after Decode.
	decoded message.Groups
	// functions are those of the frames that a Stack matched.
	functions []string
}

// search runs patterns around the keywords of one block. It keeps the windows of the latest line, which often has several.
type search struct {
	*block
	found []*match

	line, offset, lines int
	windows             [2]*window
	squeezed            string
}

// matches gives the messages that have one of the keywords.
func (r *Reader) matches(hits []keyword.Hit) []*match {
	s, line := search{block: &r.block}, r.next
	for _, hit := range hits {
		if hit.Word >= len(r.formats.keywords) { // a listener's
			continue
		}
		for _, f := range r.formats.byKeyword[hit.Word] {
			if r.idle[f.order] >= maxIdle {
				continue
			}
			line = r.lineAt(hit.Anchor, line)
			if s.isCovered(f, r.dropped+hit.Anchor) {
				continue
			}
			if m := s.match(f, line, hit.Anchor); m != nil && s.readReport(m) && m.decode() {
				s.found = append(s.found, m)
			} else if f.repeats {
				r.idle[f.order]++
			}
		}
	}
	return s.found
}

// isCovered saves running a pattern whose match is known already, or would have to yield.
func (s *search) isCovered(f *format, place int) bool {
	const recent = 8
	return slices.ContainsFunc(s.found[max(0, len(s.found)-recent):], func(m *match) bool {
		outranks := f.Fallback && f.role != message.Informs && !m.format.Fallback && m.format.role != message.Informs
		return m.start <= place && place < m.end && (m.format == f || outranks)
	})
}

func (s *search) match(f *format, line, offset int) *match {
	if len(f.Stack) > 0 {
		return s.matchStack(f, line)
	}
	if s.windows[0] == nil || line != s.line || f.Lines != s.lines || offset-s.offset > reach/4 {
		s.line, s.offset, s.lines = line, offset, f.Lines
		s.windows, s.squeezed = [2]*window{s.window(line, offset, f.Lines, false)}, ""
	}
	if !s.hasLiterals(f) {
		return nil
	}
	m := s.find(f, s.windows[0], s.dropped+offset)
	if m == nil && s.windows[0].doubtful {
		if s.windows[1] == nil {
			s.windows[1] = s.window(line, s.offset, f.Lines, true)
		}
		m = s.find(f, s.windows[1], s.dropped+offset)
	}
	return m
}

// hasLiterals spares a pattern from being compiled and run if the text lacks one of its words.
func (s *search) hasLiterals(f *format) bool {
	for _, literal := range f.literals() {
		if strings.Contains(s.windows[0].text, literal) {
			continue
		}
		if s.squeezed == "" {
			s.squeezed = keyword.Squeeze(s.windows[0].text)
		}
		if !strings.Contains(s.squeezed, keyword.Squeeze(literal)) {
			return false
		}
	}
	return true
}

// find gives the match that holds a keyword's place, or else one in the same record.
func (b *block) find(f *format, w *window, place int) (nearest *match) {
	if !f.mayMatch(w) {
		return nil
	}
	keywordAt := w.offset(place)
	low, high := w.recordStart(keywordAt), w.recordEnd(keywordAt)
	for from := 0; from <= high; {
		at := b.shapes.find(f, w.text[from:])
		if at == nil || from+at[0] > high {
			break
		}
		for i := range at {
			if at[i] >= 0 {
				at[i] += from
			}
		}
		if at[1] > low && (nearest == nil || at[0] <= keywordAt) {
			nearest = f.matchAt(w, at)
		}
		if at[1] > keywordAt {
			break
		}
		from = max(at[1], from+1)
	}
	return nearest
}

func (f *format) matchAt(w *window, at []int) *match {
	m := &match{claim: claim{format: f}, window: w, from: at[0], to: at[1], at: at}
	if start, _, ok := m.span(message.Async); ok { // free text, which may run into the next message
		m.to = min(m.to, start+1)
	}
	for m.to > m.from+1 && w.text[m.to-1] <= ' ' {
		m.to--
	}
	m.start, m.end = w.place(m.from), w.place(m.to)
	return m
}

// settle drops the matches that yield to others or are no messages, and puts the rest in the order of the text.
func (r *Reader) settle(found []*match) []*match {
	byPlace := func(a, b *match) int { return cmp.Or(a.start-b.start, b.end-a.end, a.format.order-b.format.order) }
	slices.SortFunc(found, byPlace)
	found = slices.CompactFunc(found, func(a, b *match) bool { return a.format == b.format && a.start == b.start })
	var kept []*match
	for len(found) > 0 {
		size, end := 1, found[0].end
		for ; size < len(found) && found[size].start < end; size++ {
			end = max(end, found[size].end)
		}
		cluster := found[:size]
		slices.SortStableFunc(cluster, func(a, b *match) int { return a.format.precedence() - b.format.precedence() })
		first := len(kept)
		for _, m := range cluster {
			if r.stake(m.claim) && !r.isQuotedCode(m) {
				kept = append(kept, m)
			}
		}
		slices.SortFunc(kept[first:], byPlace)
		found = found[size:]
	}
	return kept
}

// stake reports whether a match may count, and if so keeps others from its place.
func (r *Reader) stake(c claim) bool {
	if c.format.role == message.Informs {
		return true
	}
	if slices.ContainsFunc(r.claims, c.overlaps) {
		return false
	}
	const remembered = 8
	if len(r.claims) == remembered {
		r.claims = slices.Delete(r.claims, 0, 1)
	}
	r.claims = append(r.claims, c)
	return true
}
