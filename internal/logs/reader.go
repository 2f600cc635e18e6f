package logs

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"rdmascope/internal/consumer"
	"rdmascope/internal/opt"
	"rdmascope/internal/secret"
)

// Entry is one error in a log. What its line does not say is empty.
type Entry struct {
	File string
	Line int
	Text string
	Time time.Time

	Code                        Code
	Program, Host, Device, Peer string
	LocalGID, RemoteGID         netip.Addr
	VendorError                 opt.Value[uint32]
}

// linesPerMessage is enough for NCCL's longest message, wrapped at 50 columns.
const linesPerMessage = 7

// Reader finds the errors in lines of text. The zero value is ready for use.
type Reader struct {
	file string
	// window holds the line to be read next, with the one before it and those that may continue it.
	window   []line
	before   string
	consumed int // bytes of the window that the last error took
	lower    []byte
	tally    tally
}

type line struct {
	text         string
	number       int
	hasErrorWord bool
}

// Begin starts another file.
func (r *Reader) Begin(file string) {
	r.flush()
	r.file = file
}

// Found counts the errors so far.
func (r *Reader) Found() int {
	r.flush()
	return r.tally.count()
}

// Add takes the next line, without its line ending, colours and quotation marks.
func (r *Reader) Add(text []byte, number int) {
	r.lower = append(r.lower[:0], text...)
	for i, c := range r.lower {
		if c >= 'A' && c <= 'Z' {
			r.lower[i] += 'a' - 'A'
		}
	}
	r.window = append(r.window, line{unescape(string(text)), number, containsAny(r.lower, errorWords())})
	if len(r.window) == linesPerMessage {
		r.advance()
	}
}

// escapes are how JSON container logs and syslog write colours, line breaks and some punctuation.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\\u001b|\\x1b|#033)\[[0-9;]*m|\\u00[23][0-9a-f]|\\[nrt"/]|#01[125]`)
})

func unescape(text string) string {
	if !strings.ContainsAny(text, `\#`) {
		return text
	}
	return escapes().ReplaceAllStringFunc(text, func(escape string) string {
		if c, err := strconv.Unquote(`"` + escape + `"`); err == nil && len(c) == 1 && c[0] >= ' ' {
			return c
		} else if escape == `\/` {
			return "/"
		}
		return " "
	})
}

func (r *Reader) flush() {
	for len(r.window) > 0 {
		r.advance()
	}
	r.before, r.consumed = "", 0
}

// advance reads the errors that start in the window's first line.
func (r *Reader) advance() {
	first, gap := r.window[0], 1
	if slices.ContainsFunc(r.window[:min(3, len(r.window))], func(l line) bool { return l.hasErrorWord }) {
		margin, certain := r.margin()
		atMargin := " "
		if certain {
			atMargin = cutMark
		}
		if !r.read(margin, atMargin) && first.reaches(margin) && r.read(margin, "") {
			gap = 0
		}
	}
	r.before = first.text
	r.consumed = max(0, r.consumed-len(first.text)-gap)
	r.window = slices.Delete(r.window, 0, 1)
}

// cutMark joins lines where a terminal's margin may have cut through a word.
const cutMark = "\n"

// margin is the width at which the lines may have been cut, or 0. It is certain if several lines end just there, and
// these are not simply the same message again.
func (r *Reader) margin() (width int, certain bool) {
	const narrowest, widest = 40, 240
	longest := slices.MaxFunc(r.window, func(a, b line) int { return len(a.text) - len(b.text) }).text
	if len(longest) < narrowest || len(longest) > widest {
		return 0, false
	}
	isOther := func(text string) bool { return len(text) == len(longest) && shape(text) != shape(longest) }
	return len(longest), isOther(r.before) || slices.ContainsFunc(r.window, func(l line) bool { return isOther(l.text) })
}

// shape is the start of a line without its digits.
func shape(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsDigit(c) {
			return -1
		}
		return c
	}, text[:20])
}

// reaches reports whether the line ends at the margin. It allows for a space that was trimmed from its start.
func (l line) reaches(margin int) bool { return margin > 0 && len(l.text) >= margin-1 }

// match is an error's place in the joined window.
type match struct {
	start, end int
	code       Code
	isError    bool
}

// read joins the window, with atMargin after each line that reaches the margin, and tallies the errors that start in its first line.
func (r *Reader) read(margin int, atMargin string) (found bool) {
	var joined strings.Builder
	var starts []int
	for _, l := range r.window {
		starts = append(starts, joined.Len())
		joined.WriteString(l.text)
		if l.reaches(margin) {
			joined.WriteString(atMargin)
		} else {
			joined.WriteByte(' ')
		}
	}
	text, width := joined.String()+" ", len(r.window[0].text)
	for from := r.consumed; from < width; from = r.consumed {
		m, ok := firstMatch(text, from, width)
		if !ok {
			break
		}
		// The message ends where another starts: at that one's line, if it has its own.
		end := min(len(text), m.end+longestMessage)
		if next, ok := firstMatch(text, max(m.end, from+1), end); ok {
			end = next.start
			if i, _ := slices.BinarySearch(starts, next.start+1); starts[i-1] >= m.end {
				end = starts[i-1]
			}
		}
		if other := strings.Index(text[m.end:max(m.end, end)], "NCCL INFO"); other >= 0 {
			end = m.end + other
		}
		r.consumed, found = max(m.end, from+1), true
		if m.isError {
			lastLine, _ := slices.BinarySearch(starts, m.end)
			shown := min(end, starts[lastLine-1]+len(r.window[lastLine-1].text))
			start := max(from, m.start-longestMessage)
			r.tally.add(r.entry(m, text[start:m.start], text[start:end], text[start:max(start, shown)]))
		}
	}
	return found
}

// longestMessage bounds the text searched on either side of a code, so that a very long line costs no more than many short ones.
const longestMessage = 400

// firstMatch finds the earliest error that starts between from and before.
func firstMatch(text string, from, before int) (best match, found bool) {
	for ; from < before && !found; from += longestMessage {
		part := text[from:min(len(text), min(before, from+longestMessage)+longestMessage)]
		squeezed := squeeze(part)
		for _, f := range formats() {
			if !f.mayMatch(squeezed) {
				continue
			}
			at := f.pattern().FindStringSubmatchIndex(part)
			if at == nil || at[0] >= longestMessage || from+at[0] >= before || found && from+at[0] >= best.start {
				continue
			}
			m := submatch{f, part, at}
			best, found = match{start: from + at[0], end: from + m.end()}, true
			best.code, best.isError = m.code()
		}
	}
	return best, found
}

func (r *Reader) entry(m match, prefix, whole, shown string) Entry {
	d := details()
	e := Entry{
		File: r.file, Line: r.window[0].number, Time: timeIn(prefix), Code: m.code,
		Text:    secret.Mask(strings.TrimSpace(strings.ReplaceAll(shown, cutMark, " "))),
		Program: consumer.NameInLog(shown), Host: firstGroup(d.host, prefix),
	}
	if e.Host == "" && e.Program != "" && !strings.Contains(prefix, ":") { // the start of the line was wrapped off
		e.Host = firstGroup(d.host, r.before)
	}
	if e.Code.Family == Completion {
		e.VendorError = vendorErrorIn(whole)
	}
	if e.Code.isAftermath() && e.Code.Family == Completion {
		return e // there can be millions
	}
	e.Device = firstGroup(d.device, whole)
	e.LocalGID, _ = netip.ParseAddr(firstGroup(d.localGID, whole)) // most formats have none
	e.RemoteGID, _ = netip.ParseAddr(firstGroup(d.remoteGID, whole))
	e.Peer = firstGroup(d.peer, whole)
	if e.Peer == "" && e.RemoteGID.IsValid() {
		e.Peer = e.RemoteGID.Unmap().String()
	}
	return e
}

// timeIn reads a date and time, or UCX's seconds since 1970. Other stamps do not compare between hosts.
func timeIn(prefix string) time.Time {
	m := details().time.FindStringSubmatch(prefix)
	if m == nil {
		return time.Time{}
	}
	if since, err := time.ParseDuration(m[4] + "s"); err == nil {
		return time.Unix(0, int64(since))
	}
	t, _ := time.Parse("2006-01-02 15:04:05Z0700", m[1]+" "+m[2]+cmp.Or(strings.ReplaceAll(m[3], ":", ""), "Z")) // an impossible date is none
	return t
}
