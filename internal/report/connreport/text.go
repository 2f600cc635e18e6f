// Package connreport renders connections: as text, a ladder, JSON, a web page and a Perfetto trace.
package connreport

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/finding"
	"rdmascope/internal/opt"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
)

// rowsPerGroup is how many connections of a group are listed unless all are asked for.
const rowsPerGroup = 10

// inferredMark follows a connection or a step that was matched by timing or order, or whose roles were guessed.
const inferredMark = "~"

var severityColours = [...]text.Colour{conn.Failure: text.Red, conn.Trouble: text.Yellow, conn.Fine: text.Green}

// WriteText prints the connections in groups, the worst first, and then the totals.
func WriteText(w io.Writer, connections []*conn.Connection, lost event.Loss, all bool) error {
	style, out := text.StyleFor(w), bufio.NewWriter(w)
	inferred := false
	for _, group := range conn.Groups(connections) {
		shown := group.Connections
		if !all && len(shown) > rowsPerGroup+1 {
			shown = shown[:rowsPerGroup]
		}
		inferred = inferred || slices.ContainsFunc(shown, (*conn.Connection).Inferred)
		if err := writeGroup(out, style, group, shown); err != nil {
			return err
		}
	}
	if inferred {
		fmt.Fprintf(out, "%s partly inferred: tied together by timing or order, or with the roles guessed from the ports\n\n", inferredMark)
	}
	fmt.Fprintln(out, style.Paint(text.Bold, Totals(conn.TallyOf(connections), lost)))
	if err := writePhases(out, style, connections); err != nil {
		return err
	}
	return out.Flush()
}

func writeGroup(out *bufio.Writer, style text.Style, group conn.Group, shown []*conn.Connection) error {
	first := group.First()
	heading := fmt.Sprintf("%d %s", len(group.Connections), first.Outcome)
	fmt.Fprintf(out, "%s: %s\n", style.Paint(severityColours[first.Severity()], heading), text.Printable(first.Cause.Summary))
	table := text.Table{
		Header: []string{"ID", "START", "CLIENT", "SERVER", "TOOK", "RETRIES", "PROGRAM"}, Indent: "  ",
		RightAligned: map[int]bool{0: true, 1: true, 4: true, 5: true},
	}
	if first.Ending != conn.NeverEstablished {
		table.Header = append(table.Header, "ENDED")
	}
	for _, c := range shown {
		id := strconv.Itoa(c.ID)
		if c.Inferred() {
			id = inferredMark + id
		}
		table.Add(id, startText(c), c.Name(conn.Client), c.Name(conn.Server), durationText(took(c)), retriesText(c), programs(c), endingText(c))
	}
	if err := table.Write(out, style); err != nil {
		return err
	}
	if hidden := len(group.Connections) - len(shown); hidden > 0 {
		fmt.Fprintln(out, style.Paint(text.Dim, fmt.Sprintf("  and %d more like these; --all lists them", hidden)))
	}
	label := "evidence"
	if len(group.Connections) > 1 {
		label = fmt.Sprintf("evidence (%d)", first.ID)
	}
	writeAdvice(out, style, label, first.Cause)
	return out.WriteByte('\n')
}

func writeAdvice(out io.Writer, style text.Style, evidenceLabel string, cause finding.Finding) {
	list := func(label string, lines []string) {
		for _, line := range lines {
			fmt.Fprintf(out, "  %s %s\n", style.Paint(text.Dim, label), text.Printable(line))
			label = strings.Repeat(" ", len(label))
		}
	}
	list(evidenceLabel+":", cause.Evidence)
	list("try:", cause.Fix.Steps())
}

// Totals is one line such as "3 connections: 2 established, 1 rejected".
func Totals(tally conn.Tally, lost event.Loss) string {
	sentence, separator := text.Count(tally.Total(), "connection"), ": "
	for _, outcome := range conn.Outcomes() {
		if n := tally[outcome]; n > 0 {
			sentence, separator = fmt.Sprintf("%s%s%d %s", sentence, separator, n, outcome), ", "
		}
	}
	if lost.Events > 0 {
		sentence += "; " + LossText(lost)
	}
	return sentence
}

// LossText says how many events were lost.
func LossText(lost event.Loss) string { return lost.String() }

func writePhases(out io.Writer, style text.Style, connections []*conn.Connection) error {
	table := text.Table{
		Header: []string{"STEP", "COUNT", "MIN", "P50", "P90", "P99", "MAX", ""}, Indent: "  ",
		RightAligned: map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true, 6: true},
	}
	measured := false
	for phase := range conn.Phases {
		if s := conn.PhaseSpread(connections, phase); s.Count > 0 {
			measured = true
			table.Add(phase.String(), strconv.Itoa(s.Count), text.Duration(s.Min), text.Duration(s.P50), text.Duration(s.P90),
				text.Duration(s.P99), text.Duration(s.Max), phase.Meaning())
		}
	}
	if !measured {
		return nil
	}
	return table.Write(out, style)
}

// Line is one connection as a live trace prints it, with the evidence and advice of one that failed.
func Line(style text.Style, c *conn.Connection, withAdvice bool) string {
	var b strings.Builder
	verdict := c.Outcome.String()
	if c.Ending.Abnormal() {
		verdict = c.Ending.String()
	}
	fmt.Fprintf(&b, "%12s  %s -> %s  %s", startText(c), c.Name(conn.Client), c.Name(conn.Server), style.Paint(severityColours[c.Severity()], verdict))
	if d, ok := took(c).Get(); ok && !c.Ending.Abnormal() {
		b.WriteString(" in " + text.Duration(d))
	}
	if c.Inferred() {
		b.WriteString(" (partly inferred)")
	}
	if names := programs(c); names != "-" {
		b.WriteString("  [" + text.Printable(names) + "]")
	}
	if c.Severity() != conn.Fine {
		b.WriteString(": " + text.Printable(c.Cause.Summary))
	}
	b.WriteByte('\n')
	if withAdvice {
		writeAdvice(&b, style, "evidence", c.Cause)
	}
	return b.String()
}

func took(c *conn.Connection) opt.Value[time.Duration] {
	return c.Duration(conn.PhaseHandshake).Or(c.Duration(conn.PhaseFailure))
}

func durationText(d opt.Value[time.Duration]) string {
	if !d.OK {
		return "-"
	}
	return text.Duration(d.V)
}

func startText(c *conn.Connection) string {
	start, _ := c.Start()
	return event.Clock(start)
}

func retriesText(c *conn.Connection) string {
	if !c.Retries.OK {
		return "?"
	}
	return strconv.Itoa(c.Retries.V)
}

func endingText(c *conn.Connection) string {
	if c.Ending == conn.Disconnected && c.EndedBy != conn.RoleUnknown {
		return "by " + c.EndedBy.String()
	}
	return c.Ending.String()
}

// programs names the first task of each traced side.
func programs(c *conn.Connection) string {
	var names []string
	for _, e := range c.Ends() {
		if len(e.Tasks) > 0 {
			names = append(names, e.Tasks[0].String())
		}
	}
	if names == nil {
		return "-"
	}
	return strings.Join(names, ", ")
}
