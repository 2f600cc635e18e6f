package state

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdmascope/internal/opt"
	"rdmascope/internal/report"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/diff"
	"rdmascope/internal/snapshot/query"
	"rdmascope/internal/text"
)

type counterSet struct {
	device *snapshot.Device
	// port is 0 for the device's own counters.
	port     uint32
	counters snapshot.Counters
}

// Counters prints every counter of the selected ports. Data counters are in bytes.
func Counters(w io.Writer, format Format, s *snapshot.Snapshot, link query.Link) error {
	var sets []counterSet
	for _, device := range link.Devices(s) {
		byPort := s.Latest().Device(device.Name).Counters
		for _, port := range slices.Sorted(maps.Keys(byPort)) {
			if link.Port == 0 || link.Port == port {
				sets = append(sets, counterSet{device, port, byPort[port]})
			}
		}
	}
	if format.JSON {
		return writeRecords(w, format, len(sets), func(i int, r *record) { r.counters(sets[i]) })
	}
	for i, set := range sets {
		title := set.device.Name
		if set.port != 0 {
			title = query.LinkName(title, set.port)
		}
		gap := strings.Repeat("\n", min(i, 1))
		if _, err := fmt.Fprintf(w, "%s%s\n", gap, text.StyleFor(w).Paint(text.Bold, text.Printable(title))); err != nil {
			return err
		}
		if err := writeCounters(w, set.counters); err != nil {
			return err
		}
		if err := writeCMCounters(w, set.counters); err != nil {
			return err
		}
	}
	return nil
}

func writeCounters(w io.Writer, counters snapshot.Counters) error {
	table := text.Table{Indent: "  ", RightAligned: map[int]bool{2: true}, ColourOf: dimZero}
	for _, c := range counters {
		switch {
		case slices.Contains(snapshot.CMGroups, c.Group):
		case !c.Value.OK:
			table.Add(c.Group, c.Name, none, c.Reason)
		case c.Saturated():
			table.Add(c.Group, c.Name, fmt.Sprint(c.Scaled().V), "or more: saturated, and counts no further")
		case c.BytesPerUnit() > 0 && c.Scaled().V < 1024:
			table.Add(c.Group, c.Name, fmt.Sprint(c.Scaled().V), "bytes")
		case c.BytesPerUnit() > 0:
			table.Add(c.Group, c.Name, fmt.Sprint(c.Scaled().V), "bytes ("+text.Size(c.Scaled().V)+")")
		default:
			table.Add(c.Group, c.Name, fmt.Sprint(c.Value.V))
		}
	}
	return table.Write(w, text.StyleFor(w))
}

func dimZero(_ int, cell string) text.Colour {
	if cell == "0" || cell == none {
		return text.Dim
	}
	return text.Plain
}

func writeCMCounters(w io.Writer, counters snapshot.Counters) error {
	table := text.Table{Header: append([]string{"CM"}, snapshot.CMMessages...), Indent: "  ", RightAligned: map[int]bool{}, ColourOf: dimZero}
	found := false
	for _, group := range snapshot.CMGroups {
		cells := []string{group}
		for i, message := range snapshot.CMMessages {
			value, ok := counters.Get(group, message)
			cells, found, table.RightAligned[i+1] = append(cells, show(opt.Value[uint64]{V: value, OK: ok})), found || ok, true
		}
		table.Add(cells...)
	}
	if !found {
		return nil
	}
	return table.Write(w, text.StyleFor(w))
}

// counters puts the driver's counters at the top, where "rdma -j stat" has them, and each other group in an object.
func (r *record) counters(set counterSet) {
	r.text("ifname", set.device.Name)
	put(r, "port", known(set.port))
	groups := map[string]*record{"hw_counters": r}
	var order, saturated []string
	var unreadable record
	for _, c := range set.counters {
		if !c.Value.OK {
			unreadable.text(c.Group+"."+c.Name, c.Reason)
			continue
		}
		if c.Saturated() {
			saturated = append(saturated, c.Group+"."+c.Name)
		}
		if groups[c.Group] == nil {
			groups[c.Group], order = new(record), append(order, c.Group)
		}
		groups[c.Group].number(c.Name, c.Scaled().V)
	}
	for _, group := range order {
		put(r, group, opt.Of(groups[group]))
	}
	put(r, "unreadable", opt.Value[record]{V: unreadable, OK: unreadable != nil})
	put(r, "saturated", opt.Value[[]string]{V: saturated, OK: saturated != nil})
}

// Rates prints the counters that moved in one interval. As JSON it is one line, so that intervals make a stream.
func Rates(w io.Writer, format Format, interval diff.Interval) error {
	at, elapsed, deltas := interval.End, interval.Elapsed, interval.Deltas
	if format.JSON {
		var r record
		r.number("schema", report.Schema)
		put(&r, "time", opt.Of(at))
		put(&r, "elapsed_ns", opt.Of(elapsed))
		put(&r, "counters", opt.Of(append([]diff.Delta{}, deltas...)))
		_, err := fmt.Fprintf(w, "{%s}\n", []byte(r))
		return err
	}
	if len(deltas) == 0 {
		_, err := fmt.Fprintf(w, "%s  no counter moved in %s\n", at.Format(time.TimeOnly), text.Duration(elapsed))
		return err
	}
	if _, err := fmt.Fprintf(w, "%s  in %s\n", at.Format(time.TimeOnly), text.Duration(elapsed)); err != nil {
		return err
	}
	return deltaTable(deltas).Write(w, text.StyleFor(w))
}

func deltaTable(deltas []diff.Delta) *text.Table {
	table := &text.Table{Header: []string{"WHERE", "COUNTER", "RISE", "RATE", "TOTAL"}, RightAligned: map[int]bool{2: true, 3: true, 4: true}, Indent: "  "}
	for _, d := range deltas {
		rise, rate, total := fmt.Sprint("+", d.Rise.V), none, fmt.Sprint(d.After)
		if d.Bytes {
			rise, total = "+"+text.Size(d.Rise.V), text.Size(d.After)
		}
		switch {
		case !d.Rise.OK:
			rise = fmt.Sprint("went back from ", d.Before)
		case d.PerSecond.OK && d.Bytes:
			rate = text.Rate(d.PerSecond.V) + "B/s"
		case d.PerSecond.OK && d.PerSecond.V < 0.1:
			rate = strconv.FormatFloat(d.PerSecond.V, 'g', 2, 64) + "/s"
		case d.PerSecond.OK:
			rate = strconv.FormatFloat(d.PerSecond.V, 'f', 1, 64) + "/s"
		}
		if d.Saturated {
			total += " (saturated)"
		}
		table.Add(d.Subject, d.Group+"."+d.Name, rise, rate, total)
	}
	return table
}
