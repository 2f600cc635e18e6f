package top

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/opt"
	"rdmascope/internal/text"
)

const (
	none            = "-"
	consequenceMark = "└ "
	// unitInKey stands for a cell's unit in its column's key.
	unitInKey = "UNIT"
)

type column struct {
	title string
	// key is its name in JSON, if it has one.
	key     string
	numeric bool
	// spare columns are dropped where the screen is too narrow, the highest first.
	spare int
	// least is how far the column may be cut before any is dropped. 0 is not at all.
	least int
}

type cell struct {
	text   string
	number float64
	colour text.Colour
	unit   string
}

func word(content string) cell { return cell{text: text.Printable(cmp.Or(content, none))} }

func (c cell) in(colour text.Colour) cell {
	c.colour = colour
	return c
}

func count[T ~int | ~uint32 | ~uint64](n T) cell {
	c := cell{text: strconv.FormatUint(uint64(n), 10), number: float64(n)}
	if n == 0 {
		c.colour = text.Dim
	}
	return c
}

func missing() cell { return cell{text: none, number: math.Inf(-1), colour: text.Dim} }

func countIfKnown[T ~uint32 | ~uint64](n opt.Value[T]) cell {
	if !n.OK {
		return missing()
	}
	return count(n.V)
}

// amount gives three digits and an SI prefix.
func amount(value opt.Value[float64], unit string) cell {
	if !value.OK {
		return missing()
	}
	scaled, prefixes := value.V, []string{"", "k", "M", "G", "T", "P", "E"}
	for ; scaled >= 999.5 && len(prefixes) > 1; prefixes = prefixes[1:] {
		scaled /= 1000
	}
	decimals := 0
	if scaled > 0 && scaled < 9.95 {
		decimals = 1
	}
	c := cell{text: strconv.FormatFloat(scaled, 'f', decimals, 64) + prefixes[0] + unit, number: value.V, unit: unit}
	if value.V == 0 {
		c.colour = text.Dim
	}
	return c
}

type row struct {
	// key finds the row again after a refresh.
	key   string
	cells []cell
	// open, if set, is where Enter leads.
	open func() *view
}

type table struct {
	columns []column
	rows    []row
	// empty is shown in place of no rows.
	empty string
	// natural holds the width of each column's widest cell.
	natural []int
}

func (t *table) add(key string, open func() *view, cells ...cell) {
	t.rows = append(t.rows, row{key, cells, open})
}

// matching keeps the rows that hold every word of filter, in any case.
func (t *table) matching(filter string) []row {
	words := strings.Fields(strings.ToLower(filter))
	return slices.DeleteFunc(slices.Clone(t.rows), func(r row) bool {
		return slices.ContainsFunc(words, func(wanted string) bool {
			return !slices.ContainsFunc(r.cells, func(c cell) bool { return strings.Contains(strings.ToLower(c.text), wanted) })
		})
	})
}

// order is a column, counted from 1; 0 keeps the table's own order. Numbers fall and words rise, unless reversed.
type order struct {
	column   int
	reversed bool
}

func (t *table) sort(rows []row, by order) {
	if i := by.column - 1; i >= 0 && i < len(t.columns) {
		slices.SortStableFunc(rows, func(a, b row) int {
			if t.columns[i].numeric {
				return cmp.Compare(b.cells[i].number, a.cells[i].number)
			}
			return text.CompareNatural(a.cells[i].text, b.cells[i].text)
		})
	}
	if by.reversed {
		slices.Reverse(rows)
	}
}

const columnGap = 2

func (t *table) measure() {
	t.natural = make([]int, len(t.columns))
	for i, c := range t.columns {
		if t.natural[i] = widthOf(c.title); c.numeric {
			t.natural[i] = max(t.natural[i], 3) // so that columns stand still as numbers move
		}
		for _, r := range t.rows {
			t.natural[i] = max(t.natural[i], widthOf(r.cells[i].text))
		}
	}
}

// fit gives each column's width on a screen, and 0 for those that are dropped.
func (t *table) fit(screen int) []int {
	if t.natural == nil {
		t.measure()
	}
	widths := slices.Clone(t.natural)
	total := func(cut bool) (sum int) {
		for i, w := range widths {
			if least := t.columns[i].least; cut && least > 0 {
				w = min(w, least)
			}
			if w > 0 {
				sum += w + columnGap
			}
		}
		return sum - columnGap
	}
	// most finds the column that is left for which score is highest and above 0.
	most := func(score func(i int) int) int {
		best := -1
		for i := range widths {
			if widths[i] > 0 && score(i) > 0 && (best < 0 || score(i) >= score(best)) {
				best = i
			}
		}
		return best
	}
	for total(true) > screen {
		i := most(func(i int) int { return t.columns[i].spare })
		if i < 0 {
			break
		}
		widths[i] = 0
	}
	for total(false) > screen {
		i := most(func(i int) int { return min(t.columns[i].least, 1) * (widths[i] - t.columns[i].least) })
		if i < 0 {
			break
		}
		widths[i]--
	}
	return widths
}

func (t *table) line(cells []cell, widths []int) line {
	var l line
	for i, c := range cells {
		if widths[i] == 0 {
			continue
		}
		if len(l) > 0 {
			l = append(l, cell{text: strings.Repeat(" ", columnGap)})
		}
		c.text = cut(c.text, widths[i])
		padding := cell{text: strings.Repeat(" ", widths[i]-widthOf(c.text))}
		if t.columns[i].numeric {
			l = append(l, padding, c)
		} else {
			l = append(l, c, padding)
		}
	}
	return l
}

func (t *table) header(widths []int, by order) line {
	cells := make([]cell, len(t.columns))
	for i, c := range t.columns {
		if cells[i] = (cell{text: c.title, colour: text.Bold}); i == by.column-1 {
			cells[i].colour = text.Cyan
		}
	}
	return t.line(cells, widths)
}
