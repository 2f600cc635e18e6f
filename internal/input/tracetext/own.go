package tracetext

import (
	"bytes"
	"errors"

	"rdmascope/internal/event"
)

// IsOwn reports whether a text starts with an event as rdmascope prints it.
func IsOwn(start []byte) bool {
	line, _, _ := bytes.Cut(start, []byte("\n"))
	var lines event.LineParser
	return lines.Parse(new(event.Event), bytes.TrimSpace(line)) == nil
}

// addOwnLine takes a line that rdmascope printed: in a check's trace.txt, or with --events. It is false for any other.
func (p *parser) addOwnLine(line []byte, number int) bool {
	err := p.own.Parse(&p.ownEvent, line)
	if errors.Is(err, event.ErrNotEvent) {
		return false
	}
	p.close(p.text)
	p.text, p.widths = p.text[:0], p.widths[:0]
	if err != nil {
		p.noteUnreadable(number)
	} else {
		p.sink(&p.ownEvent)
	}
	return true
}
