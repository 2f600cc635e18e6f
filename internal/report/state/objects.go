package state

import (
	"bufio"
	"encoding/hex"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
	"rdmascope/internal/text"
)

// unknownState is the state of an object whose query failed.
const unknownState = "UNKNOWN"

// Objects prints the list of one kind.
func Objects(w io.Writer, format Format, s *snapshot.Snapshot, q *query.Query, rows []query.Row) error {
	if format.JSON {
		keys, chosen := q.Keys()
		return writeRecords(w, format, len(rows), func(i int, r *record) { r.object(q, &rows[i], keys, chosen) })
	}
	g := grid{style: text.StyleFor(w), masked: s.Scope.KeysMasked}
	for _, field := range q.Columns() {
		g.columns = append(g.columns, column{Field: field, width: len(field.Header)})
	}
	out := bufio.NewWriterSize(w, 64<<10)
	g.measure(rows)
	out.Write(g.header())
	for i := range rows {
		out.Write(g.row(&rows[i]))
		if o := rows[i].Object; o.Driver != nil || o.Error != "" {
			writeExtras(out, q, o)
		}
	}
	return out.Flush()
}

// grid aligns rows as report.Table does, but from their fields: holding a million cells as strings would take longer
// than the kernel takes to list them.
type grid struct {
	columns []column
	style   text.Style
	masked  bool
	line    []byte
}

type column struct {
	*query.Field
	width int
	// Neighbouring rows mostly agree, so the last text is kept as it is to be printed.
	last      string
	printable string
	lastWidth int
}

const spaces = "                                                                "

func (g *grid) pad(n int) {
	for ; n > 0; n -= len(spaces) {
		g.line = append(g.line, spaces[:min(n, len(spaces))]...)
	}
}

// text returns a cell that is not a decimal number, and its width.
func (g *grid) text(c *column, row *query.Row, v query.Value) (string, int) {
	shown := v.Text
	switch {
	case v.Form == query.Text:
	case v.Form != query.Absent:
		shown = v.String()
	case row.Object.Error != "" && c.Name == "state":
		shown = unknownState
	case g.masked && strings.HasSuffix(c.Name, "key") && c.Name != "unsafe_global_rkey":
		shown = snapshot.Masked
	default:
		shown = none
	}
	if shown != c.last {
		printable := text.Printable(shown)
		c.last, c.printable, c.lastWidth = shown, g.style.Paint(colourOfState(0, shown), printable), utf8.RuneCountInString(printable)
	}
	return c.printable, c.lastWidth
}

func (g *grid) measure(rows []query.Row) {
	for i := range g.columns {
		c := &g.columns[i]
		largest := uint64(0)
		for j := range rows {
			if v := c.Get(&rows[j]); v.Form == query.Decimal {
				largest = max(largest, v.Number)
			} else if v.Form != query.Text || v.Text != c.last {
				_, width := g.text(c, &rows[j], v)
				c.width = max(c.width, width)
			}
		}
		c.width = max(c.width, len(strconv.FormatUint(largest, 10)))
	}
}

func (g *grid) header() []byte {
	for i, c := range g.columns {
		after := g.before(i, len(c.Header))
		g.line = append(g.line, g.style.Paint(text.Bold, c.Header)...)
		g.pad(after)
	}
	return append(g.line, '\n')
}

// before pads in front of a cell, and returns the padding that is due after it.
func (g *grid) before(i, width int) (after int) {
	const gap = 2
	c := &g.columns[i]
	if c.Numeric {
		g.pad(c.width - width)
		width = c.width
	}
	if i == len(g.columns)-1 {
		return 0
	}
	return c.width - width + gap
}

func (g *grid) row(row *query.Row) []byte {
	g.line = g.line[:0]
	var digits [20]byte
	for i := range g.columns {
		c := &g.columns[i]
		var after int
		if v := c.Get(row); v.Form == query.Decimal {
			number := strconv.AppendUint(digits[:0], v.Number, 10)
			after = g.before(i, len(number))
			g.line = append(g.line, number...)
		} else {
			text, width := g.text(c, row, v)
			after = g.before(i, width)
			g.line = append(g.line, text...)
		}
		g.pad(after)
	}
	g.line = append(g.line, '\n')
	return g.line
}

// writeExtras prints, under a row, what has no column.
func writeExtras(out *bufio.Writer, q *query.Query, o *snapshot.Object) {
	const indent = "    "
	if o.Error != "" {
		out.WriteString(indent + text.Printable(o.Error) + "\n")
	}
	if o.Driver == nil {
		return
	}
	var words []string
	if o.Driver.Subtype != "" {
		words = append(words, "subtype", o.Driver.Subtype)
	}
	for _, attr := range o.Driver.Attrs {
		words = append(words, attr.Name, attr.String())
	}
	if q.Details > 1 && len(words) > 0 {
		out.WriteString(indent + text.Printable(strings.Join(words, " ")) + "\n")
	}
	if q.Raw {
		for line := range strings.Lines(hex.Dump(o.Driver.Raw)) {
			out.WriteString(indent + line)
		}
	}
}

// object fills in iproute2's keys, in the forms that it gives them.
func (r *record) object(q *query.Query, row *query.Row, keys []*query.Field, chosen bool) {
	o := row.Object
	if !chosen {
		r.device(row.Device)
		if o.Port != 0 {
			r.number("port", uint64(o.Port))
		}
	}
	for _, field := range keys {
		switch v := field.Get(row); {
		case field.Name == "comm" && o.Kernel != "":
			r.text(field.Name, o.Kernel)
		case o.CMID != nil && strings.HasSuffix(field.Name, "-addr"):
			r.text(field.Name, unbracket(v.Text))
		case o.SRQ != nil && field.Name == "lqpn":
			put(r, field.Name, opt.Value[[]string]{V: query.RangeTexts(o.SRQ.Members), OK: len(o.SRQ.Members) > 0})
		default:
			r.value(field.Name, v)
		}
	}
	r.text("error", o.Error)
	if o.Driver != nil {
		r.driverData(q, o.Driver)
	}
}

func (r *record) driverData(q *query.Query, data *snapshot.DriverData) {
	if q.Details > 1 {
		r.text("subtype", data.Subtype)
		for _, attr := range data.Attrs {
			if attr.Number.OK && !attr.Hex {
				r.key("drv_" + attr.Name)
				*r = append(*r, attr.String()...)
			} else {
				r.text("drv_"+attr.Name, strings.TrimPrefix(attr.String(), "0x"))
			}
		}
	}
	if q.Raw && data.Raw != nil {
		numbers := make([]int, len(data.Raw))
		for i, b := range data.Raw {
			numbers[i] = int(b)
		}
		put(r, "data", opt.Of(numbers))
	}
}
