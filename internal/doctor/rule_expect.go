package doctor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"rdmascope/internal/finding"
	"rdmascope/internal/snapshot"
)

// expectRule reports expected ports that are missing or slow. Those that are down are the device rule's.
func expectRule() rule {
	return rule{examine: examineExpected, finds: []finding.ID{finding.PortMissing}}
}

func (e ExpectedPorts) matches(device string) bool {
	matched, _ := filepath.Match(e.Device, device)
	return matched
}

// applyExpectation gives each port its role, before any rule runs. Names are matched first, and then counts among the
// remaining ports, the highest rate first.
func (h *host) applyExpectation() {
	if len(h.exam.Expect) == 0 {
		return
	}
	var counts Expectation
	for _, e := range h.exam.Expect {
		if e.Count > 0 {
			counts = append(counts, e)
		} else {
			h.expectNamed(e)
		}
	}
	slices.SortStableFunc(counts, func(a, b ExpectedPorts) int { return cmp.Compare(b.Gigabits, a.Gigabits) })
	for _, e := range counts {
		h.expectCount(e)
	}
	for _, p := range h.ports {
		// If more ports meet a count than it asks for, any of them may be the spare one.
		if p.role == roleUnstated && !slices.ContainsFunc(counts, p.counts) {
			p.role = roleSpare
		}
	}
}

func (h *host) expectNamed(e ExpectedPorts) {
	ports := filter(h.ports, func(p *port) bool { return e.matches(p.device.Name) && (e.Port == 0 || e.Port == p.Number) })
	for _, p := range ports {
		p.role, p.expectedRate = roleExpected, max(p.expectedRate, e.Gigabits*1e9)
	}
	if len(ports) == 0 && !slices.ContainsFunc(h.unreadDevices(), e.matches) {
		h.shortfalls = append(h.shortfalls, observation{
			id: finding.PortMissing, severity: finding.Error, subject: e.name(), device: e.Device,
			summary:  fmt.Sprintf("%s is expected, and this host does not have it.", e.name()),
			evidence: []string{"this host has " + cmp.Or(list(each(h.ports, (*port).String)), "no port")},
		})
	}
}

// unreadDevices names the devices whose ports are not known. The device rule says why.
func (h *host) unreadDevices() []string {
	unread := filter(h.present(), func(d *snapshot.Device) bool {
		return len(d.Ports) == 0 || slices.ContainsFunc(d.Ports, func(p *snapshot.Port) bool { return !p.State.OK })
	})
	return append(each(unread, func(d *snapshot.Device) string { return d.Name }), h.Scope.Excluded...)
}

// counts reports whether the port can be one of a count. A virtual function shares its link with the physical one.
func (p *port) counts(e ExpectedPorts) bool {
	shared := p.virtual() && slices.ContainsFunc(p.host.ports, func(other *port) bool { return !other.virtual() })
	return !shared && (p.usable() || p.standby() || p.active() && p.lendsFunctions()) && p.rate() >= e.Gigabits*1e9
}

func (h *host) expectCount(e ExpectedPorts) {
	free := filter(h.ports, func(p *port) bool { return p.role == roleUnstated })
	good := filter(free, func(p *port) bool { return p.counts(e) })
	slices.SortStableFunc(good, func(a, b *port) int { return cmp.Compare(b.rate(), a.rate()) })
	taken := good[:min(len(good), e.Count)]
	// Ports that are out of order are named only if all of them are needed, since a spare one looks the same.
	broken := filter(free, func(p *port) bool { return !p.usable() && !p.standby() && !p.idle() && !p.counts(e) })
	if len(taken)+len(broken) <= e.Count {
		taken = slices.Concat(taken, broken)
	}
	for _, p := range taken {
		p.role, p.expectedRate = roleExpected, e.Gigabits*1e9
	}
	if len(taken)+len(h.unreadDevices()) >= e.Count {
		return
	}
	o := observation{
		id: finding.PortMissing, severity: finding.Error, subject: e.String(), variant: e.String(), fix: finding.FixPortCount(),
		summary:  fmt.Sprintf("This host has %d of the %d working ports that are expected at %g Gb/s.", len(good), e.Count, e.Gigabits),
		evidence: []string{"at that rate: " + cmp.Or(list(each(good, (*port).String)), "none")},
	}
	for _, p := range filter(free, func(p *port) bool { return !p.counts(e) }) {
		o.evidence = append(o.evidence, fmt.Sprintf("%s does not count: state %s, rate %s", p, p.State.V, cmp.Or(string(p.Rate), "unknown")))
	}
	h.shortfalls = append(h.shortfalls, o)
}

func examineExpected(h *host) {
	if len(h.Devices) == 0 && len(h.Missing(snapshot.SourceSysfs)) > 0 && !h.Has(snapshot.SourceNetlink, "") {
		return // the devices could not be listed, which the device rule says
	}
	for _, o := range h.shortfalls {
		h.found(o)
	}
	for _, p := range filter(h.ports, func(p *port) bool { return p.active() && p.rate() < p.expectedRate }) {
		if p.rate() == 0 {
			h.skip("the expected rate", "sysfs does not give the port's rate", p.String())
			continue
		}
		p.report(observation{
			id: finding.LinkSlow, severity: finding.Error, variant: "expected",
			summary:  fmt.Sprintf("%s runs at %s, and %g Gb/s is expected.", p, p.Rate, p.expectedRate/1e9),
			evidence: []string{fmt.Sprintf("%s: rate %s", p, p.Rate)},
		})
	}
}
