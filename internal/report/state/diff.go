package state

import (
	"cmp"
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
	_, err := fmt.Fprintln(w, headline)
	err = cmp.Or(err,
		writeSection(w, "Changed", []string{"WHAT", "BEFORE", "AFTER"}, result.Changes, func(c diff.Change) []string {
			return []string{c.What, orNone(c.Before), orNone(c.After)}
		}),
		writeSection(w, "Objects", groupHeader("CREATED", "GONE"), result.Objects, func(t diff.Turnover) []string {
			return groupCells(t.Group, counted(t.Created), counted(t.Gone))
		}),
		writeSection(w, "States", groupHeader("FROM", "TO", "WHICH"), result.States, func(c diff.StateChange) []string {
			return groupCells(c.Group, c.From, c.To, counted(c.IDs))
		}),
		writeSection(w, "Connected QPs, by their sequence numbers", groupHeader("MOVING", "STILL"), result.Progress, func(p diff.Progress) []string {
			return groupCells(p.Group, counted(p.Moving), counted(p.Still))
		}))
	if len(result.Counters) > 0 {
		err = cmp.Or(err, writeTitle(w, "Counters"), writeDeltas(w, result.Counters))
	}
	return cmp.Or(err, writeSection(w, "Not compared", nil, result.NotCompared, func(note string) []string { return []string{note} }))
}

// writeSection prints a titled table, unless it would be empty.
func writeSection[T any](w io.Writer, title string, header []string, items []T, cells func(T) []string) error {
	if len(items) == 0 {
		return nil
	}
	table := text.Table{Header: header, Indent: "  ", ColourOf: colourOfState}
	for _, item := range items {
		table.Add(cells(item)...)
	}
	return cmp.Or(writeTitle(w, title), table.Write(w, text.StyleFor(w)))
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
