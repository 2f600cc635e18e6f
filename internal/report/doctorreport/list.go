package doctorreport

import (
	"fmt"
	"io"

	"rdmascope/internal/finding"
	"rdmascope/internal/report"
	"rdmascope/internal/text"
)

// listed is one ID of the catalogue. An alias has a line of its own.
type listed struct {
	ID       finding.ID `json:"id"`
	Rule     int        `json:"rule"`
	RuleName string     `json:"rule_name"`
	Meaning  string     `json:"meaning"`
	AliasOf  finding.ID `json:"alias_of,omitempty"`
}

func catalogue() (all []listed) {
	for _, topic := range finding.Topics() {
		for _, e := range topic.Entries {
			all = append(all, listed{e.ID, topic.Number, topic.Name, e.Meaning, ""})
			if e.Alias != "" {
				all = append(all, listed{e.Alias, topic.Number, topic.Name, fmt.Sprintf("Another name for %s.", e.ID), e.ID})
			}
		}
	}
	return all
}

// WriteList prints every ID of the catalogue.
func WriteList(w io.Writer) error {
	table := text.Table{Header: []string{"RULE", "ID", "MEANING"}}
	for _, l := range catalogue() {
		table.Add(fmt.Sprintf("%2d %s", l.Rule, l.RuleName), string(l.ID), l.Meaning)
	}
	return table.Write(w, text.StyleFor(w))
}

// WriteListJSON is WriteList as JSON.
func WriteListJSON(w io.Writer) error {
	return report.WriteJSON(w, struct {
		Schema int      `json:"schema"`
		IDs    []listed `json:"ids"`
	}{report.Schema, catalogue()})
}
