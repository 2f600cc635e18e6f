package top

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"strconv"
	"strings"

	"rdmascope/internal/report"
)

type jsonRow map[string]json.RawMessage

// PrintJSON writes the rows of one frame, with numbers in base units. What is not known has no key.
func PrintJSON(ctx context.Context, w io.Writer, options Options) error {
	s := newScreen(options)
	if err := s.readOnce(ctx, options.Survey); err != nil {
		return err
	}
	rows := map[string][]jsonRow{}
	for _, v := range s.views {
		v.refresh(&s.model, plainWidth)
		rows[v.title] = make([]jsonRow, len(v.rows))
		for i, r := range v.rows {
			rows[v.title][i] = v.table.jsonRow(r)
		}
	}
	notListed := map[string]string{}
	for _, source := range s.survey.Snapshot.CountedOnly() {
		notListed[source.Subject] = source.Reason
	}
	return report.WriteJSON(w, struct {
		Schema      int               `json:"schema"`
		Ports       []jsonRow         `json:"ports"`
		Owners      []jsonRow         `json:"owners"`
		Connections []jsonRow         `json:"connections"`
		Failures    []jsonRow         `json:"failures"`
		Findings    []jsonRow         `json:"findings"`
		NotListed   map[string]string `json:"not_listed,omitempty"`
	}{report.Schema, rows["Ports"], rows["Owners"], rows["Connections"], rows["Failures"], rows["Findings"], notListed})
}

func (t *table) jsonRow(r row) jsonRow {
	values := jsonRow{}
	for i, c := range r.cells {
		column := t.columns[i]
		key := strings.Replace(column.key, unitInKey, map[string]string{"B": "bytes", "pk": "packets"}[c.unit], 1)
		switch {
		case key == "" || c.text == none || math.IsInf(c.number, 0):
		case column.numeric:
			values[key] = strconv.AppendFloat(nil, c.number, 'f', -1, 64)
		default:
			values[key], _ = json.Marshal(strings.TrimPrefix(c.text, consequenceMark)) // a string cannot fail
		}
	}
	return values
}
