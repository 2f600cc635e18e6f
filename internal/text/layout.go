package text

import "slices"

// columnGap is the number of spaces between two columns.
const columnGap = 2

// Column is the room for one column of a table.
type Column struct {
	Width        int
	RightAligned bool
	// MinWidth, if not 0, is how far Fit may narrow the column.
	MinWidth int
	// DropOrder, if not 0, lets Fit hide the column. The highest goes first.
	DropOrder int
	Hidden    bool
}

// Widen makes room for a cell.
func (c *Column) Widen(width int) { c.Width = max(c.Width, width) }

// Layout aligns the cells of every table. Widen each column for its cells, and then build each line with Pad.
type Layout struct {
	Columns []Column

	// owed is the padding that is due before the line's next cell.
	owed int
}

// Pad appends the spaces that go before a cell of the given width. Call it for each column of a line in turn, from
// column 0, with a width of 0 for an empty or hidden cell. No line ends in spaces.
func (l *Layout) Pad(line []byte, column, width int) []byte {
	const spaces = "                                                                "
	if column == 0 {
		l.owed = 0
	}
	c := &l.Columns[column]
	if c.Hidden {
		return line
	}
	after := c.Width - width
	if c.RightAligned {
		l.owed, after = l.owed+after, 0
	}
	for width > 0 && l.owed > 0 {
		n := min(l.owed, len(spaces))
		line, l.owed = append(line, spaces[:n]...), l.owed-n
	}
	l.owed += after + columnGap
	return line
}

// Fit gives the layout for a screen of limited width. It narrows columns as far as they allow before it hides any.
// Cells must then be cut to their columns.
func (l *Layout) Fit(screen int) *Layout {
	fitted := &Layout{Columns: slices.Clone(l.Columns)}
	for fitted.total(Column.narrowest) > screen {
		c := fitted.highest(func(c Column) int { return c.DropOrder })
		if c == nil {
			break
		}
		c.Hidden, c.Width = true, 0
	}
	for fitted.total(func(c Column) int { return c.Width }) > screen {
		c := fitted.highest(func(c Column) int { return c.Width - c.narrowest() })
		if c == nil {
			break
		}
		c.Width--
	}
	return fitted
}

func (c Column) narrowest() int {
	if c.MinWidth == 0 {
		return c.Width
	}
	return min(c.Width, c.MinWidth)
}

func (l *Layout) total(widthOf func(Column) int) int {
	sum := -columnGap
	for _, c := range l.Columns {
		if !c.Hidden {
			sum += widthOf(c) + columnGap
		}
	}
	return sum
}

// highest finds the last visible column with the highest score, or nil if no score is above 0.
func (l *Layout) highest(score func(Column) int) (best *Column) {
	most := 1
	for i, c := range l.Columns {
		if !c.Hidden && score(c) >= most {
			best, most = &l.Columns[i], score(c)
		}
	}
	return best
}
