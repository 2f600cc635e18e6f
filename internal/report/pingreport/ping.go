// Package pingreport renders what ping saw.
package pingreport

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"rdmascope/internal/finding"
	"rdmascope/internal/report"
	"rdmascope/internal/report/findingreport"
	"rdmascope/internal/text"
	"rdmascope/internal/workload"
)

// maxListed bounds the connections of each kind, good and failed, that JSON lists one by one.
const maxListed = 1000

// Summary gathers connections. It is safe for concurrent use.
type Summary struct {
	Schema      int                   `json:"schema"`
	Succeeded   int                   `json:"succeeded"`
	Failed      int                   `json:"failed"`
	Exchanges   int                   `json:"exchanges"`
	Steps       workload.Timings      `json:"steps"`
	Connections []workload.Connection `json:"connections"`
	// Findings has one entry for each cause and step of the failures, in the words of the first.
	Findings []findingreport.Finding `json:"findings"`

	// Lines, if set, gets a line for each connection as it ends.
	Lines io.Writer `json:"-"`
	// OnlyFailures keeps the lines of good connections back.
	OnlyFailures bool `json:"-"`

	mu     sync.Mutex
	causes []cause
}

// cause counts the failures that are alike. It is kept in step with Summary.Findings.
type cause struct {
	first *finding.Finding
	step  workload.Step
	count int
}

// NewSummary starts an empty summary.
func NewSummary() *Summary {
	return &Summary{Schema: report.Schema, Steps: workload.Timings{}, Connections: []workload.Connection{}, Findings: findingreport.JSON(nil)}
}

// Add takes in a connection that has ended.
func (s *Summary) Add(c workload.Connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tally := &s.Succeeded
	if c.Failure != nil {
		tally = &s.Failed
		s.addFinding(c)
	}
	*tally++
	if *tally <= maxListed {
		s.Connections = append(s.Connections, c)
	}
	s.Exchanges += c.Exchanges
	for _, timing := range c.Timings {
		s.Steps.Add(timing)
	}
	if s.Lines != nil && (c.Failure != nil || !s.OnlyFailures) {
		fmt.Fprintln(s.Lines, Line(c, text.StyleFor(s.Lines)))
	}
}

func (s *Summary) addFinding(c workload.Connection) {
	f := c.Failure.Finding()
	i := slices.IndexFunc(s.causes, func(known cause) bool { return known.first.ID == f.ID && known.step == c.Failure.Step })
	if i < 0 {
		f.Subjects = []string{c.Server.String()}
		i = len(s.causes)
		s.causes, s.Findings = append(s.causes, cause{first: f, step: c.Failure.Step}), append(s.Findings, findingreport.One(f))
	}
	s.causes[i].count++
	s.Findings[i].Evidence = []string{text.Count(s.causes[i].count, "connection") + " failed in this way"}
}

// Line says in one line how a connection went.
func Line(c workload.Connection, style text.Style) string {
	var line strings.Builder
	if c.Client.IsValid() {
		fmt.Fprintf(&line, "%s -> ", c.Client)
	}
	line.WriteString(c.Server.String())
	if c.Device != "" {
		fmt.Fprintf(&line, " on %s/%d", text.Printable(c.Device), c.Port)
	}
	if c.Failure == nil {
		return fmt.Sprintf("%s: %s, %s", &line, style.Paint(text.Green, "ok"), text.Count(c.Exchanges, "exchange"))
	}
	fmt.Fprintf(&line, ": %s %s", c.Failure.Step, style.Paint(text.Red, "failed"))
	if c.FailedAfter > 0 {
		line.WriteString(" after " + text.Duration(c.FailedAfter))
	}
	return line.String() + ": " + text.Printable(c.Failure.Text)
}

// WriteText prints the time of each step, the advice for each cause of failure, and the totals.
func (s *Summary) WriteText(w io.Writer, size int) error {
	if s.Succeeded > 0 || s.Exchanges > 0 {
		table := text.Table{Header: []string{"STEP", "TIME"}, RightAligned: map[int]bool{1: true, 2: true, 3: true, 4: true}, Indent: "  "}
		repeated := s.Exchanges > 1 || s.Succeeded+s.Failed > 1
		if repeated {
			table.Header = []string{"STEP", "MEAN", "MIN", "MAX", "COUNT"}
		}
		for _, t := range s.Steps {
			row := []string{string(t.Step), text.Duration(t.Total / time.Duration(t.Count)), text.Duration(t.Min), text.Duration(t.Max), strconv.Itoa(t.Count)}
			table.Add(row[:len(table.Header)]...)
		}
		if err := table.Write(w, text.StyleFor(w)); err != nil {
			return err
		}
	}
	for _, c := range s.causes {
		if c.first.Severity == finding.Error && c.first.ID != finding.Unknown {
			fmt.Fprintf(w, "  %s %s\n", text.StyleFor(w).Paint(text.Green, "fix for "+string(c.first.ID)+":"), c.first.Fix)
		}
	}
	_, err := fmt.Fprintf(w, "%s, %d failed; %s of %s verified by RDMA write, send and RDMA read\n",
		text.Count(s.Succeeded+s.Failed, "connection"), s.Failed, text.Count(s.Exchanges, "exchange"), text.Count(size, "byte"))
	return err
}
