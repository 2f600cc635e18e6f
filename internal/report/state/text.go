package state

import (
	"fmt"
	"io"
	"strings"

	"rdmascope/internal/opt"
	"rdmascope/internal/text"
)

// none stands where a field does not apply or is not known.
const none = "---"

func orNone[T ~string](s T) string {
	if s == "" {
		return none
	}
	return string(s)
}

func show[T any](v opt.Value[T]) string {
	if !v.OK {
		return none
	}
	return fmt.Sprint(v.V)
}

func colourOfState(_ int, cell string) text.Colour {
	switch cell {
	case "ERR", "SQE", "DOWN", "DEVICE_REMOVAL", unknownState:
		return text.Red
	case "RTS", "ACTIVE":
		return text.Green
	case none:
		return text.Dim
	}
	return text.Plain
}

// numberList writes numbers in runs, as a filter takes them: "4-9,12". It stops after a line's worth.
func numberList(numbers []uint32) string {
	const mostRuns = 8
	var runs []string
	for start := 0; start < len(numbers); {
		if len(runs) == mostRuns {
			return fmt.Sprintf("%s and %d more", strings.Join(runs, ","), len(numbers)-start)
		}
		end := start
		for end+1 < len(numbers) && numbers[end+1] == numbers[end]+1 {
			end++
		}
		run := fmt.Sprint(numbers[start])
		if end > start {
			run += fmt.Sprint("-", numbers[end])
		}
		runs, start = append(runs, run), end+1
	}
	return strings.Join(runs, ",")
}

// dropEmptyColumns adds rows to a table without the columns in which no row has a value.
func dropEmptyColumns(table *text.Table, rows [][]string) {
	keep := make([]bool, len(table.Header))
	for _, row := range rows {
		for i, cell := range row {
			keep[i] = keep[i] || cell != none
		}
	}
	kept := func(row []string) (cells []string) {
		for i, cell := range row {
			if keep[i] || len(rows) == 0 {
				cells = append(cells, cell)
			}
		}
		return cells
	}
	table.Header = kept(table.Header)
	for _, row := range rows {
		table.Add(kept(row)...)
	}
}

// section is a table under a title. It is left out if the table is nil.
type section struct {
	title string
	table *text.Table
}

// sectionOf makes a section with a row for each item, which is left out if there is none.
func sectionOf[T any](title string, header []string, items []T, cells func(T) []string) section {
	if len(items) == 0 {
		return section{}
	}
	table := &text.Table{Header: header, Indent: "  ", ColourOf: colourOfState}
	for _, item := range items {
		table.Add(cells(item)...)
	}
	return section{title, table}
}

func writeSections(w io.Writer, sections ...section) error {
	style := text.StyleFor(w)
	for _, s := range sections {
		if s.table == nil {
			continue
		}
		if _, err := fmt.Fprintf(w, "\n%s\n", style.Paint(text.Bold, text.Printable(s.title))); err != nil {
			return err
		}
		if err := s.table.Write(w, style); err != nil {
			return err
		}
	}
	return nil
}
