package state

import (
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"

	"rdmascope/internal/opt"
	"rdmascope/internal/report"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
	"rdmascope/internal/text"
)

// Summary prints each device's counts beside its maxima, as "qp 4/262144".
func Summary(w io.Writer, format Format, s *snapshot.Snapshot, devices []*snapshot.Device) error {
	var counted []*snapshot.Device
	counts := map[*snapshot.Device]snapshot.Counts{}
	for _, device := range devices {
		if sample := s.Latest().Device(device.Name); sample.Counts != nil {
			counted, counts[device] = append(counted, device), maps.Clone(sample.Counts)
			if format.Details > 1 {
				counts[device][snapshot.KindQP] += sample.DriverOwn
			}
		}
	}
	if format.JSON {
		return writeRecords(w, format, len(counted), func(i int, r *record) {
			device := counted[i]
			r.device(device)
			for _, kind := range snapshot.Kinds {
				if count, tracked := counts[device][kind]; tracked {
					r.number(kind.String(), count)
				}
			}
			put(r, "max", opt.Value[snapshot.Counts]{V: device.Max, OK: format.Details > 0 && device.Max != nil})
		})
	}
	var table text.Table
	for _, device := range counted {
		cells := []string{device.Name}
		for _, kind := range query.ShownKinds {
			cells = append(cells, usage(kind, counts[device], device.Max))
		}
		table.Add(cells...)
	}
	return table.Write(w, text.StyleFor(w))
}

func usage(kind snapshot.Kind, counts, maxima snapshot.Counts) string {
	count, tracked := counts[kind]
	most, known := maxima[kind]
	switch {
	case !tracked:
		return kind.String() + " " + none
	case known:
		return fmt.Sprintf("%s %d/%d", kind, count, most)
	case kind == snapshot.KindCMID || kind == snapshot.KindContext:
		return fmt.Sprintf("%s %d", kind, count)
	}
	return fmt.Sprintf("%s %d/?", kind, count)
}

// Totals prints the answer to --by.
func Totals(w io.Writer, format Format, q *query.Query, totals []*query.Total) error {
	if format.JSON {
		records := make([]record, len(totals))
		for i, total := range totals {
			for j, field := range q.Groupings() {
				records[i].value(field.Name, total.Keys[j])
			}
			for _, kind := range q.Kinds() {
				records[i].number(kind.String(), uint64(total.Counts[kind]))
			}
		}
		return report.WriteJSON(w, struct {
			Schema int      `json:"schema"`
			Totals []record `json:"totals"`
		}{report.Schema, records})
	}
	table := text.Table{RightAligned: map[int]bool{}, ColourOf: colourOfState}
	for _, field := range q.Groupings() {
		table.RightAligned[len(table.Header)] = field.Numeric
		table.Header = append(table.Header, field.Header)
	}
	for _, kind := range q.Kinds() {
		table.RightAligned[len(table.Header)] = true
		table.Header = append(table.Header, strings.ToUpper(kind.String()))
	}
	for _, total := range totals {
		var cells []string
		for _, key := range total.Keys {
			cells = append(cells, orNone(key.String()))
		}
		for _, kind := range q.Kinds() {
			cells = append(cells, strconv.Itoa(total.Counts[kind]))
		}
		table.Add(cells...)
	}
	return table.Write(w, text.StyleFor(w))
}
