// Package logreport renders the errors found in logs, and single codes.
package logreport

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"rdmascope/internal/finding"
	"rdmascope/internal/logs"
	"rdmascope/internal/opt"
	"rdmascope/internal/text"
)

// Code is a logs.Code in JSON.
type Code struct {
	Family   logs.Family    `json:"family"`
	Number   opt.Value[int] `json:"code,omitzero"`
	Name     string         `json:"name,omitempty"`
	Function string         `json:"function,omitempty"`
	Meaning  string         `json:"meaning"`
	Causes   []cause        `json:"causes,omitempty"`
}

type cause struct {
	ID       finding.ID `json:"id"`
	Summary  string     `json:"summary"`
	Command  string     `json:"command"`
	Fix      string     `json:"fix"`
	Evidence []string   `json:"evidence,omitempty"`
}

func causeOf(f *finding.Finding) cause {
	return cause{f.ID, finding.Clause(f.Summary), strings.Join(f.Fix.Commands, "; "), f.Fix.Advice, f.Evidence}
}

// CodeOf converts a code and its causes.
func CodeOf(c logs.Code, causes []*finding.Finding) Code {
	row := Code{Family: c.Family, Number: opt.Value[int]{V: c.Number, OK: c.Subject == "" || c.Number != 0}, Name: c.Name(), Meaning: c.Meaning()}
	for _, f := range causes {
		row.Causes = append(row.Causes, causeOf(f))
	}
	if c.Family == logs.FailedCall {
		row.Function = c.Subject
	}
	return row
}

// Log is a logs.Summary in JSON.
type Log struct {
	Errors    []group `json:"errors"`
	Aftermath []group `json:"aftermath"`
	ByTime    bool    `json:"ordered_by_time"`
}

type group struct {
	Code
	Count        int      `json:"count"`
	File         string   `json:"file"`
	Line         int      `json:"line"`
	Text         string   `json:"text"`
	Program      string   `json:"program,omitempty"`
	Hosts        []string `json:"hosts,omitempty"`
	Devices      []string `json:"devices,omitempty"`
	Peers        []string `json:"peers,omitempty"`
	VendorErrors []uint32 `json:"vendor_errors,omitempty"`
	Truncated    bool     `json:"lists_truncated,omitempty"`
}

// LogOf gives nil for nil.
func LogOf(s *logs.Summary) *Log {
	if s == nil {
		return nil
	}
	convert := func(groups []*logs.Group) []group {
		rows := []group{}
		for _, g := range groups {
			e := g.First
			rows = append(rows, group{CodeOf(e.Code, g.Causes), g.Count, e.File, e.Line, e.Text, e.Program, g.Hosts, g.Devices, g.Peers, g.VendorErrors, g.Truncated})
		}
		return rows
	}
	return &Log{convert(s.Errors), convert(s.Aftermath), s.ByTime}
}

// WriteCodes explains codes that were looked up.
func WriteCodes(w io.Writer, codes []logs.Code) error {
	style, out := text.StyleFor(w), bufio.NewWriter(w)
	for i, c := range codes {
		if i > 0 {
			out.WriteByte('\n')
		}
		fmt.Fprintf(out, "%s: %s\n", style.Paint(text.Bold, c.String()), c.Meaning())
		writeCauses(out, style, c.Causes())
	}
	return out.Flush()
}

// Write prints the first error, the later ones, and then what only followed.
func Write(w io.Writer, s *logs.Summary) error {
	style, out := text.StyleFor(w), bufio.NewWriter(w)
	for i, g := range s.Errors {
		label := style.Paint(text.Yellow, "later error")
		if i == 0 {
			label = style.Paint(text.Red, "first error")
		}
		writeGroup(out, style, label, g)
		writeCauses(out, style, g.Causes)
		out.WriteByte('\n')
	}
	for _, g := range s.Aftermath {
		writeGroup(out, style, style.Paint(text.Bold, "aftermath"), g)
		out.WriteByte('\n')
	}
	switch {
	case len(s.Errors) == 0:
		fmt.Fprintln(out, "The first error is not in this log: these only follow one, or a normal disconnect. Look earlier, and in the logs of the peers and the kernel.")
	case s.ByTime:
		fmt.Fprintln(out, "Errors are in order of their time stamps.")
	default:
		fmt.Fprintln(out, "Errors are in order of their lines, which between processes need not be the order in time.")
	}
	return out.Flush()
}

func writeGroup(out io.Writer, style text.Style, label string, g *logs.Group) {
	e := g.First
	fmt.Fprintf(out, "%s: %s: %s\n", label, text.Printable(e.Code.String()), e.Code.Meaning())
	fmt.Fprintf(out, "  %s %s\n", style.Paint(text.Dim, text.Printable(fmt.Sprintf("%s:%d:", e.File, e.Line))), text.Printable(e.Text))
	fmt.Fprintf(out, "  %s\n", text.Printable(g.Facts()))
	if strings.Contains(e.Text, "opcode") && e.Code.Family == logs.Completion && g.Causes != nil {
		fmt.Fprintln(out, style.Paint(text.Dim, "  the opcode and length of a failed completion mean nothing"))
	}
}

func writeCauses(out io.Writer, style text.Style, causes []*finding.Finding) {
	switch len(causes) {
	case 0:
	case 1:
		fmt.Fprintln(out, "  likely cause, and the command that shows it:")
	default:
		fmt.Fprintln(out, "  it can be any of these; the commands tell them apart:")
	}
	for _, f := range causes {
		c := causeOf(f)
		fmt.Fprintf(out, "  - %s\n", c.Summary)
		for _, evidence := range c.Evidence {
			fmt.Fprintf(out, "      %s %s\n", style.Paint(text.Yellow, "evidence:"), text.Printable(evidence))
		}
		fmt.Fprintf(out, "      %s\n", style.Paint(text.Cyan, text.Printable(c.Command)))
	}
	if len(causes) == 1 {
		fmt.Fprintf(out, "  %s %s\n", style.Paint(text.Green, "fix:"), causes[0].Fix.Advice)
	}
}
