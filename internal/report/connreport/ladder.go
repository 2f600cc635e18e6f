package connreport

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"rdmascope/internal/ib"
	"rdmascope/internal/report/timerreport"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
)

var sides = [...]conn.Role{conn.Client, conn.Server}

// WriteLadder draws one connection's messages between its two sides.
func WriteLadder(w io.Writer, c *conn.Connection) error {
	style, out := text.StyleFor(w), bufio.NewWriter(w)
	fmt.Fprintf(out, "connection %d, %s: %s\n", c.ID, style.Paint(severityColours[c.Severity()], c.Outcome.String()), text.Printable(c.Cause.Summary))
	writeAdvice(out, style, "evidence", c.Cause)
	out.WriteByte('\n')
	drawLadder(out, style, c)
	out.WriteByte('\n')
	table := text.Table{Indent: "  "}
	for _, fact := range facts(c) {
		table.Add(fact[0], fact[1])
	}
	for phase := range conn.Phases {
		if d, ok := c.Duration(phase).Get(); ok {
			table.Add(phase.String(), text.Duration(d)+", "+phase.Meaning())
		}
	}
	if err := table.Write(out, style); err != nil {
		return err
	}
	return out.Flush()
}

func rungText(r conn.Rung) string {
	text := r.Text
	if r.Fate == conn.Dropped {
		text += ", lost"
	}
	if r.Inferred {
		text += " (inferred)"
	}
	return text
}

func drawLadder(out io.Writer, style text.Style, c *conn.Connection) {
	const timeWidth = 12
	rungs := c.Ladder()
	client := "client " + c.Name(conn.Client)
	left, middle := len(client), 28
	for _, r := range rungs {
		if width := len(rungText(r)); r.IsMessage {
			middle = max(middle, width+10)
		} else if r.Side == conn.Client {
			left = max(left, width)
		}
	}
	fmt.Fprintf(out, "%*s  %s%*s%s\n", timeWidth, "seconds", style.Paint(text.Bold, fmt.Sprintf("%*s", left, client)), middle+4, "",
		style.Paint(text.Bold, "server "+c.Name(conn.Server)))
	for _, r := range rungs {
		at, colour, label := "", text.Plain, rungText(r)
		if r.At.OK {
			at = fmt.Sprintf("%.6f", r.At.V.Seconds())
		}
		if r.Bad {
			colour = text.Red
		}
		before, between, after := strings.Repeat(" ", left), strings.Repeat(" ", middle), ""
		switch {
		case r.IsMessage:
			between = style.Paint(colour, arrow(r, label, middle))
		case r.Side == conn.Client:
			before = before[len(label):] + style.Paint(colour, label)
		default:
			after = " " + style.Paint(colour, label)
		}
		fmt.Fprintf(out, "%*s  %s |%s|%s\n", timeWidth, at, before, between, after)
	}
}

// arrow stops short, at an X, if the message was lost.
func arrow(r conn.Rung, text string, width int) string {
	text = " " + text + " "
	spare := width - utf8.RuneCountInString(text)
	tail, shaft := strings.Repeat("-", spare/2), spare-spare/2
	switch dropped := r.Fate == conn.Dropped; {
	case r.Side == conn.Client && dropped:
		return tail + text + "-X" + strings.Repeat(" ", shaft-2)
	case r.Side == conn.Client:
		return tail + text + strings.Repeat("-", shaft-1) + ">"
	case dropped:
		return strings.Repeat(" ", shaft-2) + "X-" + text + tail
	}
	return "<" + strings.Repeat("-", shaft-1) + text + tail
}

// facts are labelled lines about a connection's sides and settings.
func facts(c *conn.Connection) (facts [][2]string) {
	add := func(label, format string, args ...any) {
		facts = append(facts, [2]string{label, fmt.Sprintf(format, args...)})
	}
	for _, side := range sides {
		if e := c.End(side); e != nil {
			add(side.String(), "%s", describeEnd(e))
			if e.QP != nil && e.QP.Settings != (ib.QPSettings{}) {
				add("", "%s", timerreport.Describe(e.QP, e.QP.Driver()))
			}
		}
	}
	for _, w := range c.Wires {
		add("capture", "%s, frames %d to %d", filepath.Base(w.Source.Name), w.Packets[0].Frame, w.Packets[len(w.Packets)-1].Frame)
	}
	if offset, ok := c.ClockOffset().Get(); ok && offset != 0 {
		add("clocks", "the server's is ahead by %s (inferred from the messages)", text.Duration(offset))
	}
	if r := c.Body(ib.MsgREQ); r != nil && !r.Clipped {
		add("REQ", "QP %d, MTU %d, ACK timeout %s, retry count %d, RNR retry count %d", r.QPN, r.MTU, timerText(r.AckTimeout), r.RetryCount, r.RNRRetryCount)
		add("", "CM timeout %s, CM retries %d, responder resources %d, initiator depth %d", timerText(r.RemoteCMTimeout), r.MaxCMRetries,
			r.ResponderResources, r.InitiatorDepth)
	}
	if r := c.Body(ib.MsgMRA); r != nil {
		add("MRA", "service timeout %s", timerText(r.ServiceTimeout))
	}
	if r := c.Body(ib.MsgREP); r != nil && !r.Clipped {
		add("REP", "QP %d, RNR retry count %d, responder resources %d, initiator depth %d", r.QPN, r.RNRRetryCount, r.ResponderResources, r.InitiatorDepth)
	}
	for m := ib.MsgREQ; m <= ib.MsgSIDRRep; m++ {
		if body := c.Body(m); body != nil && len(body.PrivateData) > 0 {
			add("private data", "%s: %s", m, privateText(body))
		}
	}
	for _, side := range sides {
		if t := c.Traffic(side); t.Packets > 0 {
			add(side.String()+"'s QP", "%s, %s, %s, %s", text.Count(t.Packets, "packet"), text.Count(t.Retransmissions, "retransmission"),
				text.Count(t.RNRNAKs, "RNR NAK"), text.Count(t.SequenceNAKs, "sequence NAK"))
		}
	}
	return facts
}

func timerText(exponent uint8) string {
	d, finite := ib.AckTimeout(exponent).Duration()
	if !finite {
		return "0 (infinite)"
	}
	return fmt.Sprintf("%d (%s)", exponent, text.Duration(d))
}

func describeEnd(e *conn.End) string {
	parts := []string{"from " + filepath.Base(e.Source.Name)}
	if e.Device != "" {
		parts = append(parts, e.Device)
	}
	if e.IsIWARP() {
		parts = append(parts, "iWARP")
	}
	if e.CMID.OK {
		parts = append(parts, fmt.Sprint("cm.id ", e.CMID.V))
	}
	if e.QPN.OK {
		parts = append(parts, fmt.Sprint("QP ", e.QPN.V))
	}
	for _, task := range e.Tasks {
		parts = append(parts, task.String())
	}
	return strings.Join(parts, ", ")
}
