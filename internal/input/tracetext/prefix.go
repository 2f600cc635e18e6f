package tracetext

import (
	"bytes"
	"time"

	"rdmascope/internal/event"
)

// prefix is the columns before an event's name. Each tool has its own, and any of them can be switched off:
//
//	rping-180   ( 180) [001] d..1.  15.365461:           ftrace and trace-cmd
//	rping   180/181 [001]  15.365461:  rdma_cma:         perf script
//	rping-180     1d..1. 15365461us+:                    ftrace's latency format, and its dump in the kernel log
//	[   15.365461]                                       tp_printk
type prefix struct {
	start     int // where it begins in the text
	time      time.Duration
	cpu       int32
	pid, tgid int32
	name      []byte
}

// backwards takes words off the end of a text.
type backwards struct{ text []byte }

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }
func isDigit(c byte) bool { return c >= '0' && c <= '9' }
func isWord(c byte) bool  { return c >= 'a' && c <= 'z' || c == '_' || isDigit(c) }

// peek gives the last word, and the text before it.
func (b backwards) peek() (word []byte, rest backwards) {
	end := len(b.text)
	for end > 0 && isSpace(b.text[end-1]) {
		end--
	}
	start := end
	for start > 0 && !isSpace(b.text[start-1]) {
		start--
	}
	return b.text[start:end], backwards{b.text[:start]}
}

// parsePrefix reads from the end of text, which may hold the lines before too, since a prefix can be wrapped.
func parsePrefix(text []byte) prefix {
	p := prefix{time: event.NoTime, cpu: event.Unknown, pid: event.Unknown, tgid: event.Unknown}
	b := backwards{withoutSystem(text)}
	lineStart := bytes.LastIndexByte(b.text, '\n') + 1
	b, timed := p.takeTime(b)
	p.start = len(b.text)
	if !timed { // without a time, a wrapped prefix cannot be told from the previous line
		b.text, p.start = b.text[lineStart:], lineStart
	}
	b = p.takeCPU(b)
	b = p.takeTGID(b)
	if rest, ok := p.takeTask(b, timed); ok && timed {
		p.start = len(rest.text)
	}
	return p
}

// withoutSystem drops perf's "rdma_cma:".
func withoutSystem(text []byte) []byte {
	end := len(bytes.TrimRight(text, "\n"))
	if end < 2 || text[end-1] != ':' || isDigit(text[end-2]) || !isWord(text[end-2]) {
		return text
	}
	for end--; end > 0 && (isWord(text[end-1]) || text[end-1] == '\n' && end > 1 && isWord(text[end-2]) && !isDigit(text[end-2])); {
		end--
	}
	return text[:end]
}

func (p *prefix) takeTime(b backwards) (backwards, bool) {
	word, rest := b.peek()
	colon := bytes.HasSuffix(word, []byte(":"))
	if len(word) == 1 && colon {
		word, rest = rest.peek()
	}
	if micros, ok := bytes.CutSuffix(bytes.TrimRight(word, ":+!#*@$"), []byte("us")); ok && colon {
		n, ok := wholeNumber(micros)
		if !ok {
			return b, false
		}
		p.time = time.Duration(n) * time.Microsecond
		return rest, true
	}
	stamp := bytes.Trim(word, "[]:")
	whole, fraction, dotted := bytes.Cut(stamp, []byte("."))
	if !dotted {
		whole, fraction, dotted = bytes.Cut(stamp, []byte(",")) // perf follows the locale
	}
	seconds, ok := wholeNumber(whole)
	if !dotted && ok && colon && len(stamp) == len(word)-1 {
		return rest, true // a counter, in no known unit
	}
	const maxSeconds = 1 << 33
	nanos, fractionOK := wholeNumber(fraction)
	if !ok || !fractionOK || len(fraction) > 9 || len(fraction) < 3 || seconds > maxSeconds {
		return b, false
	}
	for range 9 - len(fraction) {
		nanos *= 10
	}
	p.time = time.Duration(seconds)*time.Second + time.Duration(nanos)
	return rest, true
}

func (p *prefix) takeCPU(b backwards) backwards {
	word, rest := b.peek()
	if isFlags(word) {
		b = rest
		if cpu, ok := wholeNumber(word[:len(word)-len(bytes.TrimLeft(word, "0123456789"))]); ok {
			p.cpu = int32(cpu) // the latency format runs the two together
			return b
		}
		word, rest = b.peek()
	}
	if len(word) > 2 && word[0] == '[' && word[len(word)-1] == ']' {
		if cpu, ok := wholeNumber(word[1 : len(word)-1]); ok {
			p.cpu = int32(cpu)
			return rest
		}
	}
	return b
}

func isFlags(word []byte) bool {
	flags := bytes.TrimLeft(word, "0123456789")
	return len(flags) >= 4 && len(flags) <= 6 && bytes.IndexByte([]byte(".dDbX"), flags[0]) >= 0 &&
		len(bytes.Trim(flags, ".dDbBXNnplLzZhHs0123456789acef")) == 0
}

func (p *prefix) takeTGID(b backwards) backwards {
	word, _ := b.peek()
	open := bytes.LastIndexByte(b.text[max(0, len(b.text)-24):], '(')
	if !bytes.HasSuffix(word, []byte(")")) || open < 0 {
		return b
	}
	open += max(0, len(b.text)-24)
	inside := bytes.Trim(b.text[open:], "( )\n")
	if tgid, ok := wholeNumber(inside); ok && b.text[open+1] != '-' {
		p.tgid = int32(tgid)
	} else if len(bytes.Trim(inside, "-")) > 0 {
		return b
	}
	return backwards{b.text[:open]}
}

func (p *prefix) takeTask(b backwards, timed bool) (backwards, bool) {
	word, rest := b.peek()
	if dash := bytes.LastIndexByte(word, '-'); dash > 0 {
		pid, ok := wholeNumber(word[dash+1:])
		if ok {
			p.pid, p.name = int32(pid), word[:dash]
		}
		return rest, ok
	}
	process, thread, both := bytes.Cut(word, []byte("/"))
	if !both {
		thread = process
	}
	pid, ok := wholeNumber(thread)
	// A bare number is perf's pid only on the line of a task name or CPU; it could also end the event before.
	if !ok || p.cpu == event.Unknown && (!timed || bytes.IndexByte(b.text[len(rest.text):], '\n') >= 0) {
		return b, false
	}
	if tgid, ok := wholeNumber(process); ok && both {
		p.tgid = int32(tgid)
	}
	p.pid = int32(pid)
	name, before := rest.peek()
	if bytes.IndexByte(rest.text[len(before.text):], '\n') >= 0 && bytes.IndexByte(name, '=') >= 0 {
		return rest, true
	}
	p.name = name
	return before, true
}

// wholeNumber takes only decimal digits, and few enough not to overflow.
func wholeNumber(text []byte) (n uint64, ok bool) {
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return n, len(text) > 0 && len(text) < 19
}
