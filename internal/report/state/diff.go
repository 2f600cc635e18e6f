package state

import (
	"fmt"
	"io"

	"rdmascope/internal/report"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/diff"
	"rdmascope/internal/text"
)

// Diff prints what differs, section by section.
func Diff(w io.Writer, format Format, result *diff.Result) error {
	if format.JSON {
		return report.WriteJSON(w, struct {
			Schema  int  `json:"schema"`
			Differs bool `json:"differs"`
			*diff.Result
		}{report.Schema, result.Differs(), result})
	}
	headline := "No differences"
	if result.Differs() {
		headline = "Differences"
	}
	if elapsed, ok := result.Elapsed.Get(); ok && elapsed != 0 {
		headline += " over " + text.Duration(elapsed)
	}
	if _, err := fmt.Fprintln(w, headline); err != nil {
		return err
	}
	counters := section{title: "Counters"}
	if len(result.Counters) > 0 {
		counters.table = deltaTable(result.Counters)
	}
	return writeSections(w,
		sectionOf("Changed", []string{"WHAT", "BEFORE", "AFTER"}, result.Changes, func(c diff.Change) []string {
			return []string{c.What, orNone(c.Before), orNone(c.After)}
		}),
		sectionOf("Objects", groupHeader("CREATED", "GONE"), result.Objects, func(t diff.Turnover) []string {
			return groupCells(t.Group, counted(t.Created), counted(t.Gone))
		}),
		sectionOf("States", groupHeader("FROM", "TO", "WHICH"), result.States, func(c diff.StateChange) []string {
			return groupCells(c.Group, c.From, c.To, counted(c.IDs))
		}),
		sectionOf("Connected QPs, by their sequence numbers", groupHeader("MOVING", "STILL"), result.Progress, func(p diff.Progress) []string {
			return groupCells(p.Group, counted(p.Moving), counted(p.Still))
		}),
		counters,
		sectionOf("Not compared", nil, result.NotCompared, func(note string) []string { return []string{note} }))
}

func groupHeader(more ...string) []string { return append([]string{"OWNER", "DEV", "KIND"}, more...) }

func groupCells(g diff.Group, more ...string) []string {
	return append([]string{ownerTitle(&snapshot.Owner{PID: g.PID, Comm: g.Comm, Group: g.Owner}), g.Device, g.Kind.String()}, more...)
}

func counted(numbers []uint32) string {
	if len(numbers) == 0 {
		return "0"
	}
	return fmt.Sprintf("%d (%s)", len(numbers), numberList(numbers))
}
