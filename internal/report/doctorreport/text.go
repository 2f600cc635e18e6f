// Package doctorreport writes the doctor's findings as text, JSON and a page.
package doctorreport

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"rdmascope/internal/doctor"
	"rdmascope/internal/text"
)

// shown is how many commands, and how many connections, text has room for without details.
const shown = 10

var colours = [...]text.Colour{doctor.Info: text.Cyan, doctor.Warning: text.Yellow, doctor.Error: text.Red}

type printer struct {
	out     *bufio.Writer
	style   text.Style
	hosts   int
	details bool
}

// WriteText folds each consequence into one line, unless details are wanted.
func WriteText(w io.Writer, r *doctor.Report, details bool) error {
	p := printer{bufio.NewWriter(w), text.StyleFor(w), len(r.Hosts), details}
	for _, h := range r.Hosts {
		p.line("", text.Bold, describeHost(h))
	}
	for _, f := range r.Findings {
		p.finding(f)
	}
	p.connections(r.Connections)
	p.out.WriteString("\n")
	p.line("", text.Bold, verdict(r))
	if len(r.NotExamined) > 0 {
		p.out.WriteString("\nNot examined:\n")
	}
	for _, gap := range r.NotExamined {
		p.line("  ", text.Dim, describeGap(gap, len(r.Hosts)))
	}
	return p.out.Flush()
}

func (p printer) line(indent string, colour text.Colour, sentence string) {
	p.out.WriteString(indent + p.style.Paint(colour, text.Printable(sentence)) + "\n")
}

func (p printer) finding(f *doctor.Finding) {
	lead, indent := "\n", "  "
	if f.Cause != nil {
		lead, indent = "  so ", "     "
	}
	where := ""
	if p.hosts > 1 && len(f.Hosts) > 0 {
		where = " on " + few(f.Hosts)
	}
	p.line(lead+p.style.Paint(colours[f.Severity], f.Severity.String())+" ", text.Plain, fmt.Sprintf("[%s]%s: %s", f.ID, where, f.Summary))
	if f.Cause != nil && !p.details {
		return
	}
	for _, evidence := range f.Evidence {
		p.line(indent+"  ", text.Plain, evidence)
	}
	p.line(indent+p.style.Paint(text.Green, "fix:")+" ", text.Plain, f.Fix.Advice)
	for i, command := range f.Fix.Commands {
		if i == shown && !p.details {
			p.line(indent+"  ", text.Dim, fmt.Sprintf("and %d more: see --details", len(f.Fix.Commands)-i))
			break
		}
		p.line(indent+"  $ ", text.Bold, command)
	}
}

func (p printer) connections(all []doctor.Connection) {
	if len(all) > 0 {
		fmt.Fprintf(p.out, "\n%s between these hosts:\n", text.Count(len(all), "connection"))
	}
	for i, c := range all {
		if i == shown && !p.details {
			p.line("  ", text.Dim, fmt.Sprintf("and %d more: see --details", len(all)-i))
			break
		}
		p.line("  ", text.Plain, describeConnection(c))
	}
}

func describeConnection(c doctor.Connection) string {
	if !c.Paired {
		return fmt.Sprintf("%s --> %s (missing there)", c.A, c.B)
	}
	return fmt.Sprintf("%s <-> %s", c.A, c.B)
}

func few(names []string) string {
	const most = 4
	return text.Some(names, ", ", most)
}

func describeHost(h doctor.HostSummary) string {
	facts := []string{text.Count(h.Devices, "device"), text.Count(h.Ports, "port")}
	if h.Kernel != "" {
		facts = append(facts, "Linux "+h.Kernel)
	}
	if !h.Time.IsZero() {
		facts = append(facts, h.Time.UTC().Format(time.DateTime)+" UTC")
	}
	if h.Window > 0 {
		facts = append(facts, "watched for "+text.Duration(h.Window))
	}
	return h.Name + ": " + strings.Join(facts, ", ")
}

func describeGap(gap doctor.Gap, hosts int) string {
	text := gap.What
	if len(gap.Subjects) > 0 {
		text += " (" + few(gap.Subjects) + ")"
	}
	if len(gap.Hosts) > 0 && len(gap.Hosts) < hosts {
		text += " on " + few(gap.Hosts)
	}
	return text + ": " + gap.Why
}

func verdict(r *doctor.Report) string {
	errors, warnings := r.Count(doctor.Error), r.Count(doctor.Warning)
	sentence := text.Count(errors, "error") + ", " + text.Count(warnings, "warning")
	if errors+warnings == 0 {
		sentence = "Nothing wrong was found"
	}
	if notes := r.Count(doctor.Info); notes > 0 {
		sentence += ", " + text.Count(notes, "note")
	}
	if r.Ignored > 0 {
		sentence += fmt.Sprintf(" (%d ignored)", r.Ignored)
	}
	return sentence + "."
}

// WriteList prints every kind of finding.
func WriteList(w io.Writer) error {
	table := text.Table{Header: []string{"RULE", "ID", "MEANING"}}
	for _, rule := range doctor.Rules() {
		for _, kind := range rule.Kinds {
			table.Add(fmt.Sprintf("%2d %s", rule.Number, rule.Name), string(kind.ID), kind.Meaning)
		}
	}
	return table.Write(w, text.StyleFor(w))
}
