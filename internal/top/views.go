package top

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/monitor/result"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

// view is a table, and how the user is looking at it.
type view struct {
	title string
	build func(m *model, width int) *table
	// surveyed marks a table that changes only with a survey. It can be large.
	surveyed bool

	order  order
	filter string
	// cursor is an index of rows, and selected the key that it follows once the user has moved it.
	cursor, first int
	selected      string

	table *table
	rows  []row
	// state is what table and rows were made for.
	state viewState
}

type viewState struct {
	update, width int
	order         order
	filter        string
}

func (v *view) refresh(m *model, width int) {
	wanted := viewState{m.updates, width, v.order, v.filter}
	if v.surveyed {
		wanted.update = m.surveys
	}
	if v.table != nil && wanted == v.state {
		return
	}
	if v.table == nil || wanted.update != v.state.update || width != v.state.width {
		v.table = v.build(m, width)
	}
	v.state, v.rows = wanted, v.table.matching(v.filter)
	v.table.sort(v.rows, v.order)
	if i := slices.IndexFunc(v.rows, func(r row) bool { return r.key == v.selected }); i >= 0 && v.selected != "" {
		v.cursor = i
	}
	v.cursor = max(0, min(v.cursor, len(v.rows)-1))
}

func (v *view) move(by int) {
	if len(v.rows) > 0 {
		v.cursor = max(0, min(v.cursor+by, len(v.rows)-1))
		v.selected = v.rows[v.cursor].key
	}
}

func newViews() []*view {
	return []*view{
		{title: "Ports", build: portsTable},
		{title: "Owners", build: ownersTable, surveyed: true},
		{title: "Connections", build: connectionsTable, surveyed: true},
		{title: "Failures", build: failuresTable},
		{title: "Findings", build: findingsTable, surveyed: true},
	}
}

// textView shows paragraphs, which may start with an indent.
func textView(title string, paragraphs ...string) *view {
	return &view{title: title, build: func(_ *model, width int) *table {
		t := &table{columns: []column{{}}}
		for _, paragraph := range paragraphs {
			for _, wrapped := range wrap(text.Printable(paragraph), width) {
				t.add(strconv.Itoa(len(t.rows)), nil, cell{text: wrapped})
			}
		}
		return t
	}}
}

func portsTable(m *model, width int) *table {
	t := &table{empty: "there are no RDMA devices", columns: []column{
		{title: "PORT", key: "port", minWidth: 14},
		{title: "STATE", key: "state"},
		{title: "RATE", key: "bits_per_second", numeric: true, dropOrder: 2},
		{title: "NETDEV", key: "netdev", dropOrder: 3},
		{title: "   RX/s", key: "rx_UNIT_per_second", numeric: true},
		{title: "   TX/s", key: "tx_UNIT_per_second", numeric: true},
		{title: "TRAFFIC", dropOrder: 1},
		{title: "ERRORS/s", key: "errors_per_second", numeric: true},
	}}
	if m.reading == nil {
		t.empty = "reading…"
		return t
	}
	for _, device := range m.reading.Devices {
		for _, port := range device.Ports {
			name := portName(device, port)
			rates, unit := m.ports[name], "B"
			if rates.inPackets {
				unit = "pk"
			}
			errors := amount(rates.errors, "")
			if rates.errors.V > 0 {
				errors.colour = text.Red
			}
			bits, known := port.Rate.BitsPerSecond()
			t.add(name, func() *view { return countersView(device.Name, port.Number) },
				word(name), portState(m.reading, device, port), amount(opt.Value[float64]{V: bits, OK: known}, "b"), word(port.Netdev),
				amount(rates.received, unit), amount(rates.sent, unit),
				word(sparkline(rates.history, sparkLength(width))).in(text.Cyan), errors)
		}
	}
	return t
}

func portState(s *snapshot.Snapshot, device *snapshot.Device, port *snapshot.Port) cell {
	switch {
	case device.Presence == snapshot.Removing:
		return word("REMOVING").in(text.Red)
	case slices.ContainsFunc(s.Sources, func(source snapshot.Source) bool { return source.Hung && source.Subject == device.Name }):
		return word("HANGS").in(text.Red)
	case !port.State.OK:
		return missing()
	case port.State.V == ib.PortActive:
		return word(port.State.V.String()).in(text.Green)
	}
	return word(port.State.V.String()).in(text.Red)
}

func countersView(device string, port uint32) *view {
	name := fmt.Sprintf("%s/%d", device, port)
	return &view{title: "Counters of " + name, order: order{column: 4}, build: func(m *model, _ int) *table {
		t := &table{empty: "the port has no counters, or has gone", columns: []column{
			{title: "GROUP", dropOrder: 1}, {title: "COUNTER", minWidth: 20}, {title: "TOTAL", numeric: true}, {title: "PER SECOND", numeric: true},
		}}
		if m.ports[name] == nil {
			return t
		}
		for _, c := range m.reading.Latest().Device(device).Counters[port] {
			perSecond, known := m.ports[name].counters[[2]string{c.Group, c.Name}]
			unit := ""
			if c.BytesPerUnit() > 0 {
				unit = "B"
			}
			rising := amount(opt.Value[float64]{V: perSecond, OK: known}, unit)
			if perSecond > 0 && result.CountsErrors(c) {
				rising.colour = text.Red
			}
			t.add(c.Group+"/"+c.Name, nil, word(c.Group), word(c.Name), countIfKnown(c.Scaled()), rising)
		}
		return t
	}}
}

func failuresTable(m *model, _ int) *table {
	t := &table{empty: "none seen", columns: []column{
		{title: "LATEST", key: "latest_unix_ms", numeric: true},
		{title: "TIMES", key: "times", numeric: true},
		{title: "WHERE", key: "where", minWidth: 20},
		{title: "WHAT", key: "what", minWidth: 20},
		{title: "ID", key: "id", jsonOnly: true},
	}}
	t.capped, t.note = len(m.failures) >= maxFailures, text.Printable(strings.Join(m.traceWarnings, "; "))
	if m.untraced != "" {
		t.empty += " in counters and states; " + text.Printable(m.untraced)
	}
	for _, f := range m.failures {
		t.add(f.subject()+" "+f.Summary, func() *view { return findingView("Failure", f.subject(), f.Finding) },
			cell{text: f.latest.Format(time.TimeOnly), number: float64(f.latest.UnixMilli())}, count(f.times),
			word(f.subject()), word(f.Summary), word(string(f.ID.Canonical())))
	}
	return t
}

func findingsTable(m *model, _ int) *table {
	t := &table{empty: "reading…", columns: []column{
		{title: "LEVEL", key: "severity"},
		{title: "ID", key: "id", dropOrder: 1},
		{title: "FINDING", key: "summary", minWidth: 40},
	}}
	if m.survey == nil {
		return t
	}
	t.empty = "none"
	if len(m.survey.Report.NotExamined) > 0 {
		t.empty += fmt.Sprintf(`; %s could not be examined: see "rdmascope doctor"`, text.Count(len(m.survey.Report.NotExamined), "thing"))
	}
	colours := map[finding.Severity]text.Colour{finding.Error: text.Red, finding.Warning: text.Yellow}
	for _, f := range m.survey.Report.Findings {
		summary := f.Summary
		if f.Cause != nil {
			summary = consequenceMark + summary
		}
		t.add(fmt.Sprint(f.ID, f.Subjects), func() *view { return findingView("Finding "+string(f.ID), f.Severity.String(), f) },
			word(f.Severity.String()).in(colours[f.Severity]), word(string(f.ID)), word(summary))
	}
	return t
}

// findingView shows a finding's summary after a label, and then its evidence and its fix.
func findingView(title, label string, f *finding.Finding) *view {
	paragraphs := []string{label + ": " + f.Summary, ""}
	for _, evidence := range f.Evidence {
		paragraphs = append(paragraphs, "  "+evidence)
	}
	advice := f.Fix.Advice
	if f.Cause != nil {
		paragraphs = append(paragraphs, "", "Because: "+f.Cause.Summary)
		advice = cmp.Or(advice, "See its cause.")
	}
	paragraphs = append(paragraphs, "", advice)
	for _, command := range f.Fix.Commands {
		paragraphs = append(paragraphs, "  "+command)
	}
	return textView(title, paragraphs...)
}

// sparkLength gives the sparkline what the other columns usually leave. A plain frame has one value to draw.
func sparkLength(width int) int {
	if width == plainWidth {
		return 1
	}
	return min(max(width-66, 10), historyLength)
}
