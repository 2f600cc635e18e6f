package doctorreport

import (
	"io"
	"net/netip"
	"slices"
	"time"

	"rdmascope/internal/doctor"
	"rdmascope/internal/opt"
	"rdmascope/internal/report"
)

type document struct {
	Schema      int          `json:"schema"`
	Hosts       []host       `json:"hosts"`
	Findings    []finding    `json:"findings"`
	Ignored     int          `json:"ignored"`
	Connections []connection `json:"connections,omitempty"`
	NotExamined []gap        `json:"not_examined"`
}

type host struct {
	Name      string        `json:"name"`
	Kernel    string        `json:"kernel,omitempty"`
	Time      time.Time     `json:"time,omitzero"`
	Snapshots int           `json:"snapshots"`
	Devices   int           `json:"devices"`
	Ports     int           `json:"ports"`
	Window    time.Duration `json:"window_ns,omitempty"`
}

type finding struct {
	ID       doctor.ID       `json:"id"`
	Rule     int             `json:"rule"`
	Severity doctor.Severity `json:"severity"`
	Summary  string          `json:"summary"`
	Evidence []string        `json:"evidence"`
	Fix      string          `json:"fix"`
	Commands []string        `json:"commands,omitempty"`
	Hosts    []string        `json:"hosts,omitempty"`
	Subjects []string        `json:"subjects"`
	CausedBy doctor.ID       `json:"caused_by,omitempty"`
	// Cause is an index into the findings.
	Cause opt.Value[int] `json:"cause,omitzero"`
}

type gap struct {
	What     string   `json:"what"`
	Why      string   `json:"why"`
	Subjects []string `json:"subjects,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
}

type connection struct {
	A      end  `json:"a"`
	B      end  `json:"b"`
	Paired bool `json:"paired"`
}

type end struct {
	Host    string         `json:"host"`
	Device  string         `json:"device,omitempty"`
	Address netip.AddrPort `json:"address,omitzero"`
	QPN     uint32         `json:"qpn,omitempty"`
	State   string         `json:"state,omitempty"`
	Owner   string         `json:"owner,omitempty"`
}

// WriteJSON lists consequences among the findings, each after its cause.
func WriteJSON(w io.Writer, r *doctor.Report) error {
	d := document{Schema: report.Schema, Findings: []finding{}, Ignored: r.Ignored, NotExamined: []gap{}}
	for _, h := range r.Hosts {
		d.Hosts = append(d.Hosts, host(h))
	}
	for _, f := range r.Findings {
		entry := finding{
			ID: f.ID, Rule: f.Rule.Number, Severity: f.Severity, Summary: f.Summary, Evidence: f.Evidence,
			Fix: f.Fix.String(), Commands: f.Fix.Commands, Hosts: f.Hosts, Subjects: f.Subjects,
		}
		if f.Cause != nil {
			entry.CausedBy, entry.Cause = f.Cause.ID, opt.Of(slices.Index(r.Findings, f.Cause))
		}
		d.Findings = append(d.Findings, entry)
	}
	for _, c := range r.Connections {
		d.Connections = append(d.Connections, connection{end(c.A), end(c.B), c.Paired})
	}
	for _, g := range r.NotExamined {
		d.NotExamined = append(d.NotExamined, gap(g))
	}
	return report.WriteJSON(w, d)
}

// WriteListJSON is WriteList as JSON.
func WriteListJSON(w io.Writer) error {
	type kind struct {
		ID       doctor.ID `json:"id"`
		Rule     int       `json:"rule"`
		RuleName string    `json:"rule_name"`
		Meaning  string    `json:"meaning"`
	}
	list := struct {
		Schema int    `json:"schema"`
		IDs    []kind `json:"ids"`
	}{Schema: report.Schema}
	for _, rule := range doctor.Rules() {
		for _, k := range rule.Kinds {
			list.IDs = append(list.IDs, kind{k.ID, rule.Number, rule.Name, k.Meaning})
		}
	}
	return report.WriteJSON(w, list)
}
