package connreport

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"

	"rdmascope/internal/event"
	"rdmascope/internal/finding"
	"rdmascope/internal/opt"
	"rdmascope/internal/report"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
)

// Stream prints things as they happen, as lines of text or JSON Lines. An error waits for Flush.
type Stream struct {
	out     *bufio.Writer
	style   text.Style
	encoder *json.Encoder // nil for text
	advised map[string]bool
}

// maxAdvised bounds the summaries that are remembered, since they can hold times and addresses.
const maxAdvised = 1000

// NewStream starts a stream on w.
func NewStream(w io.Writer, asJSON bool) *Stream {
	s := &Stream{out: bufio.NewWriter(w), style: text.StyleFor(w), advised: map[string]bool{}}
	if asJSON {
		s.encoder = json.NewEncoder(s.out)
		s.encoder.SetEscapeHTML(false)
	}
	return s
}

// lineHeader starts every JSON line.
type lineHeader struct {
	Schema int    `json:"schema"`
	Type   string `json:"type"`
}

func header(lineType string) lineHeader { return lineHeader{report.Schema, lineType} }

// emit prints the line's JSON or its text, whichever the stream is of.
func emit[T any](s *Stream, line func() T, render func(text.Style) string) {
	if s.encoder == nil {
		s.out.WriteString(render(s.style))
		return
	}
	_ = s.encoder.Encode(line()) // only writing can fail, and Flush reports that
}

// Connection prints one whose outcome is known. The advice for a cause comes only the first time.
func (s *Stream) Connection(c *conn.Connection) {
	type line struct {
		lineHeader
		Connection
	}
	emit(s, func() line { return line{header("connection"), ConnectionOf(c)} }, s.text(c))
}

// Broke prints the abnormal end of a connection that was printed before.
func (s *Stream) Broke(c *conn.Connection) {
	type line struct {
		lineHeader
		ID       int             `json:"id"`
		Client   *netip.AddrPort `json:"client"`
		Server   *netip.AddrPort `json:"server"`
		Ended    string          `json:"ended"`
		Cause    string          `json:"cause"`
		CauseID  finding.ID      `json:"cause_id"`
		Evidence []string        `json:"evidence"`
	}
	ended := c.Ending.String()
	if c.Outcome.Failed() {
		ended = c.Outcome.String()
	}
	emit(s, func() line {
		return line{header("ending"), c.ID, addressOf(c.Client), addressOf(c.Server), ended, c.Cause.Summary, c.Cause.ID, c.Cause.Evidence}
	}, s.text(c))
}

func (s *Stream) text(c *conn.Connection) func(text.Style) string {
	return func(style text.Style) string {
		first := !s.advised[c.Cause.Summary]
		if first && len(s.advised) >= maxAdvised {
			clear(s.advised)
		}
		s.advised[c.Cause.Summary] = true
		return Line(style, c, first)
	}
}

// Event prints one decoded event.
func (s *Stream) Event(e *event.Event) {
	type line struct {
		lineHeader
		Event  string             `json:"event"`
		Time   opt.Value[float64] `json:"time,omitzero"`
		CPU    opt.Value[int32]   `json:"cpu,omitzero"`
		PID    opt.Value[int32]   `json:"pid,omitzero"`
		Task   string             `json:"task,omitempty"`
		Fields Fields             `json:"fields"`
	}
	known := func(n int32) opt.Value[int32] { return opt.Value[int32]{V: n, OK: n != event.Unknown} }
	emit(s, func() line {
		return line{header("event"), e.Label(), Instant(e.Time), known(e.CPU), known(e.Task.PID), e.Task.Name, e.Values()}
	}, func(text.Style) string { return text.Printable(e.String()) + "\n" })
}

// Lost prints a gap in the trace.
func (s *Stream) Lost(e *event.Event) {
	type line struct {
		lineHeader
		Time  opt.Value[float64] `json:"time,omitzero"`
		Count int64              `json:"count"`
	}
	lost := event.LossOf(e)
	emit(s, func() line { return line{header("lost"), Instant(e.Time), lost.Events} }, func(style text.Style) string {
		return fmt.Sprintf("%12s  %s\n", event.Seconds(e.Time), style.Paint(text.Yellow, LossText(lost)))
	})
}

// Text prints a line that has no JSON form.
func (s *Stream) Text(render func(text.Style) string) { s.out.WriteString(render(s.style)) }

// Flush writes what is waiting.
func (s *Stream) Flush() error { return s.out.Flush() }
