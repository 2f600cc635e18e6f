package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/text"
)

// inverse marks the cursor. It is not a colour, so NO_COLOR does not turn it off.
const inverse text.Colour = "7"

// screen is the model, and where the user is in it.
type screen struct {
	model
	views []*view
	// tab is 0 for the overview, and then counts the views.
	tab int
	// opened holds the views that Enter led to, the innermost last.
	opened        []*view
	width, height int
	// source names a dump.
	source         string
	typing, paused bool
}

func newScreen(options Options) *screen {
	s := &screen{views: newViews(), source: options.Source}
	s.untraced, s.traceWarnings = options.Untraced, options.TraceWarnings
	s.setFilter(options.Filter)
	return s
}

// current is nil for the overview.
func (s *screen) current() *view {
	switch {
	case len(s.opened) > 0:
		return s.opened[len(s.opened)-1]
	case s.tab > 0:
		return s.views[s.tab-1]
	}
	return nil
}

// filtered lists the views that a typed filter applies to. The five tables share one filter, so that it can follow a name through them.
func (s *screen) filtered() []*view {
	if len(s.opened) > 0 {
		return s.opened[len(s.opened)-1:]
	}
	return s.views
}

func (s *screen) filter() string { return s.filtered()[0].filter }

func (s *screen) setFilter(filter string) {
	for _, v := range s.filtered() {
		v.filter = filter
	}
}

func (s *screen) title() line {
	parts := []string{"rdmascope top", s.source}
	if s.survey != nil {
		parts = append(parts, s.survey.Snapshot.Host.Name, s.survey.Snapshot.Host.Kernel)
	}
	clock := ""
	if s.reading != nil && !s.reading.Latest().Time.IsZero() {
		clock = s.reading.Latest().Time.Format(time.TimeOnly)
		if s.source != "" {
			clock = s.reading.Latest().Time.Format(time.DateTime)
		}
		// A survey is always a little behind.
		if s.survey != nil {
			if age := s.reading.Latest().Time.Sub(s.survey.Snapshot.Latest().Time); age > 10*time.Second {
				clock = "objects " + text.Duration(age) + " old  " + clock
			}
		}
	}
	if s.paused {
		clock = "PAUSED  " + clock
	}
	name := text.Printable(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "  "))
	return line{{text: text.Cut(name, s.width-text.Width(clock)-2), colour: text.Bold}, {text: "  " + clock}}
}

func (s *screen) tabs() line {
	names := []string{"Overview"}
	for _, v := range s.views {
		names = append(names, v.title)
	}
	var l line
	for i, name := range names {
		tab := cell{text: fmt.Sprintf(" %d %s ", i+1, name)}
		if i == s.tab {
			tab.colour = inverse
		}
		l = append(l, tab)
	}
	return l
}

func (s *screen) footer() line {
	filter := text.Printable(s.filter())
	if s.typing {
		return line{{text: "/" + filter}, {text: " ", colour: inverse}, {text: "  Enter keeps, Esc clears", colour: text.Dim}}
	}
	var l line
	if filter != "" {
		l = coloured(text.Yellow, "/"+filter+"  ")
	}
	keys := "Tab or 1-6 view  / filter  p pause  ? help  q quit"
	if s.current() != nil {
		keys = "↑↓ move  Enter open  Esc back  s sort  r reverse  / filter  ? help  q quit"
	}
	return append(l, cell{text: keys, colour: text.Dim})
}

// frame has exactly one line for each of the screen's.
func (s *screen) frame() []line {
	const margins = 3
	room := max(0, s.height-margins)
	var body []line
	if v := s.current(); v != nil {
		body = s.list(v, room)
	} else {
		body = s.overview(room)
	}
	body = append(body, make([]line, room)...)[:room]
	return slices.Concat([]line{s.title(), s.tabs()}, body, []line{s.footer()})[:s.height]
}

func (v *view) emptyLine() line {
	if len(v.table.rows) > 0 {
		return coloured(text.Dim, "nothing matches the filter")
	}
	return coloured(text.Dim, v.table.empty)
}

func (v *view) noteLine() line {
	if v.table.note == "" {
		return nil
	}
	return coloured(text.Yellow, "  "+v.table.note)
}

// position says where a row is among those that the view has.
func (v *view) position(row int) string {
	if v.table.capped {
		return fmt.Sprintf("%d of the latest %d", row, len(v.rows))
	}
	return fmt.Sprintf("%d of %d", row, len(v.rows))
}

// list shows one view, with its cursor.
func (s *screen) list(v *view, room int) []line {
	v.refresh(&s.model, s.width)
	heading := line{{text: text.Printable(v.title), colour: text.Cyan}}
	if len(v.rows) == 0 {
		return []line{heading, v.emptyLine(), v.noteLine()}
	}
	note := "  " + v.position(v.cursor+1)
	if v.order.column > 0 {
		note += ", by " + strings.TrimSpace(v.table.columns[v.order.column-1].title)
	}
	if v.order.reversed {
		note += ", reversed"
	}
	layout := v.table.fit(s.width)
	lines := []line{slices.Concat(heading, coloured(text.Dim, note), v.noteLine()), v.table.header(layout, v.order)}
	room = max(1, room-len(lines))
	v.first = max(0, min(v.first, v.cursor, len(v.rows)-room), v.cursor-room+1)
	for i := v.first; i < min(len(v.rows), v.first+room); i++ {
		l := tableLine(v.rows[i].cells, layout)
		if i == v.cursor {
			l = coloured(inverse, l.plain()+strings.Repeat(" ", max(0, s.width-text.Width(l.plain()))))
		}
		lines = append(lines, l)
	}
	return lines
}

// overview shares the room out among all views, a row at a time, so that none crowds out another.
func (s *screen) overview(room int) []line {
	shown := make([]int, len(s.views))
	for _, v := range s.views {
		v.refresh(&s.model, s.width)
		room--
		if len(v.rows) > 0 {
			room--
		}
	}
	for given := true; given; {
		given = false
		for i, v := range s.views {
			if room > 0 && shown[i] < len(v.rows) {
				shown[i], room, given = shown[i]+1, room-1, true
			}
		}
	}
	var lines []line
	for i, v := range s.views {
		if i > 0 && room >= len(s.views)-1 {
			lines = append(lines, nil)
		}
		lines = append(lines, v.section(shown[i], s.width)...)
	}
	return lines
}

func (v *view) section(shown, width int) []line {
	heading := coloured(text.Cyan, v.title+"  ")
	if len(v.rows) == 0 {
		return []line{slices.Concat(heading, v.emptyLine(), v.noteLine())}
	}
	if shown < len(v.rows) {
		heading = append(heading, cell{text: v.position(shown), colour: text.Dim})
	}
	layout := v.table.fit(width)
	lines := []line{append(heading, v.noteLine()...), v.table.header(layout, v.order)}
	for _, r := range v.rows[:shown] {
		lines = append(lines, tableLine(r.cells, layout))
	}
	return lines
}
