package connreport

import (
	"fmt"
	"io"

	"rdmascope/internal/doctor"
	"rdmascope/internal/event"
	"rdmascope/internal/finding"
	"rdmascope/internal/logs"
	"rdmascope/internal/report"
	"rdmascope/internal/report/findingreport"
	"rdmascope/internal/report/logreport"
	"rdmascope/internal/report/timerreport"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/timeline/outage"
)

// Report is all that explain prints.
type Report struct {
	Files    []File
	Warnings []string
	Lost     event.Loss

	// Findings are those of all the evidence together.
	Findings []*finding.Finding
	// State is nil without a snapshot, and Log without an error in a log.
	State *doctor.Report
	Log   *logs.Summary
	// Traced is set if the evidence had connections, QPs or outages before any filter.
	Traced      bool
	Connections []*conn.Connection
	QPs         []*conn.QP
	Outages     []*outage.Outage

	// Ladder draws the one connection step by step. All lists every connection of a large group.
	Ladder, All bool
}

// WriteJSON writes a Document.
func (r *Report) WriteJSON(w io.Writer) error {
	d := newDocument(r.Files, r.Connections, r.Lost, r.Warnings, r.Ladder)
	d.Findings, d.Log = findingreport.JSON(r.Findings), logreport.LogOf(r.Log)
	for _, q := range r.QPs {
		d.QueuePairs = append(d.QueuePairs, timerreport.QPOf(q, q.Driver()))
	}
	for _, o := range r.Outages {
		d.Outages = append(d.Outages, timerreport.OutageOf(o))
	}
	return report.WriteJSON(w, d)
}

// WriteText writes a section for each kind of evidence: the hosts' state, the connections, and the logs.
func (r *Report) WriteText(w io.Writer) error {
	if r.Ladder {
		if err := WriteLadder(w, r.Connections[0]); err != nil {
			return err
		}
		return timerreport.WriteOutages(w, r.Outages)
	}
	var sections []func(io.Writer) error
	if r.State != nil {
		sections = append(sections, r.writeState)
	}
	if r.Traced || r.State == nil && r.Log == nil {
		sections = append(sections, r.writeTraces)
	}
	if r.Log != nil {
		sections = append(sections, func(w io.Writer) error { return logreport.Write(w, r.Log) })
	}
	for i, write := range sections {
		if i > 0 {
			fmt.Fprintln(w) // the section meets a write error again
		}
		if err := write(w); err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) writeState(w io.Writer) error {
	var hosts []string
	for _, host := range r.State.Hosts {
		hosts = append(hosts, host.Name)
	}
	verdict := finding.Clause(findingreport.Verdict(r.State.Findings, 0))
	heading := fmt.Sprintf(`State of %s: %s. "rdmascope doctor" says what could not be examined.`, findingreport.Hosts(hosts), verdict)
	if _, err := fmt.Fprintln(w, text.StyleFor(w).Paint(text.Bold, text.Printable(heading))); err != nil {
		return err
	}
	return findingreport.WriteText(w, r.State.Findings, findingreport.Options{Details: r.All, NameHosts: len(hosts) > 1})
}

func (r *Report) writeTraces(w io.Writer) error {
	if err := WriteText(w, r.Connections, r.Lost, r.All); err != nil {
		return err
	}
	if err := timerreport.WriteSettings(w, r.QPs, r.All); err != nil {
		return err
	}
	return timerreport.WriteOutages(w, r.Outages)
}
