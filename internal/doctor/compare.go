package doctor

import (
	"cmp"
	"fmt"
	"slices"
)

// reading is the value that one port or adapter has for a setting.
type reading struct {
	host       *host
	who, value string
}

// disagreement describes readings that are not all equal.
type disagreement struct {
	// usual is the commonest value, and odd names the ports that have another.
	usual    string
	odd      []string
	evidence []string
	// oddHosts are the hosts of the odd ones, if most readings have the usual value.
	oddHosts []string
}

func disagree(setting string, readings []reading) (d disagreement, found bool) {
	var holders groups[string, string]
	for _, r := range readings {
		holders.add(r.value, r.who)
	}
	if len(holders.keys) < 2 {
		return d, false
	}
	slices.SortStableFunc(holders.keys, func(a, b string) int { return cmp.Compare(len(holders.values[b]), len(holders.values[a])) })
	d.usual = holders.keys[0]
	for value, who := range holders.all {
		if value != d.usual {
			d.odd = append(d.odd, who...)
		}
		d.evidence = append(d.evidence, fmt.Sprintf("%s is %s on %s", setting, value, list(distinct(who))))
	}
	d.odd = distinct(d.odd)
	if odd := filter(readings, func(r reading) bool { return r.value != d.usual }); 2*len(odd) < len(readings) {
		d.oddHosts = distinct(each(odd, func(r reading) string { return r.host.name }))
	}
	return d, true
}

// siblings groups the active ports of all hosts that ought to be alike: those of one model and link layer.
// Bonds are grouped apart from single ports, and idle ports are left out.
func (e *exam) siblings() *groups[string, *port] {
	var g groups[string, *port]
	for _, h := range e.hosts {
		for _, p := range h.ports {
			if model := p.model(); model != "" && p.active() && !p.idle() {
				g.add(fmt.Sprint(model, p.LinkLayer, p.bonded()), p)
			}
		}
	}
	return &g
}

// hostOf gives the host that all the ports are on, or nil.
func hostOf(ports []*port) *host {
	if slices.ContainsFunc(ports, func(p *port) bool { return p.host != ports[0].host }) {
		return nil
	}
	return ports[0].host
}
