package text

import (
	"bufio"
	"io"
)

// Table holds rows and prints them in aligned columns. Cells are made printable. For rows that are too many to hold
// as strings, or that go on a screen, use its Layout directly.
type Table struct {
	Header []string
	// RightAligned holds the indexes of numeric columns.
	RightAligned map[int]bool
	// ColourOf, if set, colours the cells of the body.
	ColourOf func(column int, cell string) Colour
	Indent   string

	rows [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) {
	for i, cell := range cells {
		cells[i] = Printable(cell)
	}
	t.rows = append(t.rows, cells)
}

// Write prints the header, if there is one, and the rows.
func (t *Table) Write(w io.Writer, style Style) error {
	var layout Layout
	t.measure(&layout, t.Header)
	for _, row := range t.rows {
		t.measure(&layout, row)
	}
	out := bufio.NewWriter(w)
	write := func(row []string, colourOf func(int, string) Colour) {
		line := append(out.AvailableBuffer(), t.Indent...)
		for i, cell := range row {
			painted := cell
			if colourOf != nil && cell != "" {
				painted = style.Paint(colourOf(i, cell), cell)
			}
			line = append(layout.Pad(line, i, Width(cell)), painted...)
		}
		out.Write(append(line, '\n'))
	}
	if len(t.Header) > 0 {
		write(t.Header, func(int, string) Colour { return Bold })
	}
	for _, row := range t.rows {
		write(row, t.ColourOf)
	}
	return out.Flush()
}

func (t *Table) measure(layout *Layout, row []string) {
	for i, cell := range row {
		if i == len(layout.Columns) {
			layout.Columns = append(layout.Columns, Column{RightAligned: t.RightAligned[i]})
		}
		layout.Columns[i].Widen(Width(cell))
	}
}
