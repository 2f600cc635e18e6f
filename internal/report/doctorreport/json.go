package doctorreport

import (
	"io"
	"net/netip"
	"time"

	"rdmascope/internal/doctor"
	"rdmascope/internal/report"
	"rdmascope/internal/report/findingreport"
)

type document struct {
	Schema      int                     `json:"schema"`
	Hosts       []host                  `json:"hosts"`
	Findings    []findingreport.Finding `json:"findings"`
	Ignored     int                     `json:"ignored"`
	Connections []connection            `json:"connections,omitempty"`
	NotExamined []gap                   `json:"not_examined"`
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

type gap struct {
	What     string   `json:"what"`
	Why      string   `json:"why"`
	Subjects []string `json:"subjects,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
	Minor    bool     `json:"minor,omitempty"`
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
	d := document{Schema: report.Schema, Hosts: []host{}, Findings: findingreport.JSON(r.Findings), Ignored: r.Ignored, NotExamined: []gap{}}
	for _, h := range r.Hosts {
		d.Hosts = append(d.Hosts, host(h))
	}
	for _, c := range r.Connections {
		d.Connections = append(d.Connections, connection{end(c.A), end(c.B), c.Paired})
	}
	for _, g := range r.NotExamined {
		d.NotExamined = append(d.NotExamined, gap(g))
	}
	return report.WriteJSON(w, d)
}
