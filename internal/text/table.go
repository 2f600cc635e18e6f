package text

import (
	"bufio"
	"io"
	"unicode/utf8"
)

// Table aligns columns. Cells are made printable.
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
	widths := widen(nil, t.Header)
	for _, row := range t.rows {
		widths = widen(widths, row)
	}
	out := bufio.NewWriter(w)
	if len(t.Header) > 0 {
		t.writeRow(out, style, widths, t.Header, func(int, string) Colour { return Bold })
	}
	for _, row := range t.rows {
		t.writeRow(out, style, widths, row, t.ColourOf)
	}
	return out.Flush()
}

func widen(widths []int, row []string) []int {
	for i, cell := range row {
		if i == len(widths) {
			widths = append(widths, 0)
		}
		widths[i] = max(widths[i], utf8.RuneCountInString(cell))
	}
	return widths
}

func (t *Table) writeRow(out *bufio.Writer, style Style, widths []int, row []string, colourOf func(int, string) Colour) {
	const gap = 2
	out.WriteString(t.Indent)
	owed := 0 // padding is written only before a cell, so that no line ends in spaces
	for i, cell := range row {
		after := widths[i] - utf8.RuneCountInString(cell)
		if t.RightAligned[i] {
			owed, after = owed+after, 0
		}
		if cell != "" {
			for ; owed > 0; owed-- {
				out.WriteByte(' ')
			}
			if colourOf != nil {
				cell = style.Paint(colourOf(i, cell), cell)
			}
			out.WriteString(cell)
		}
		owed += after + gap
	}
	out.WriteByte('\n')
}
