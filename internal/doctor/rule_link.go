package doctor

import (
	"fmt"
	"slices"

	"rdmascope/internal/driver"
	"rdmascope/internal/finding"
)

func linkRule() rule {
	return rule{examine: examineLinks, compare: compareAdapters, finds: []finding.ID{
		finding.LinkLossy, finding.LinkFlapping, finding.PauseStorm, finding.QoSDiffers,
		finding.LinkSlow, finding.PCIeSlow, finding.FirmwareDiffers, finding.FirmwareUnhealthy,
	}}
}

func (p *port) statisticsRose(wanted func(string) bool) (risen rises) {
	for _, a := range p.adapters() {
		risen = append(risen, p.host.window.statisticsRose(a.Netdev, wanted)...)
	}
	return risen
}

// meaning selects the ethtool statistics that count one thing.
func meaning(m driver.Meaning) func(string) bool {
	names := driver.Statistics(m)
	return func(name string) bool { return slices.Contains(names, name) }
}

func examineLinks(h *host) {
	for _, p := range h.ports {
		examineLoss(p)
		examineFlaps(p)
		examinePauses(p)
		examineSpeed(p)
	}
	for _, instance := range h.Devlink {
		for _, r := range instance.Reporters {
			if r.Healthy {
				continue
			}
			o := observation{
				id: finding.FirmwareUnhealthy, severity: finding.Error, subject: instance.Device + " " + r.Name, device: instance.Device,
				summary:  fmt.Sprintf("The health reporter %s of adapter %s is in its error state.", r.Name, instance.Device),
				evidence: []string{fmt.Sprintf("%s %s: %d errors, %d recoveries", instance.Device, r.Name, r.Errors, r.Recoveries)},
			}
			if i := slices.IndexFunc(h.ports, func(p *port) bool { return p.device.PCI == instance.Device }); i >= 0 {
				o.device = h.ports[i].device.Name
			}
			h.found(o)
		}
	}
}

func examineLoss(p *port) {
	in := p.host.window
	damage := append(in.rose(p, driver.Counters(driver.Damage)...), p.statisticsRose(meaning(driver.Damage))...)
	loss := append(in.rose(p, driver.Counters(driver.Loss, driver.AckTimeout)...), p.statisticsRose(meaning(driver.Loss))...)
	if len(damage)+len(loss) == 0 {
		return
	}
	received := in.received(p)
	o := observation{
		id: finding.LinkLossy, severity: severityIf(isHarmful(loss, received), finding.Warning, finding.Info), subject: p.String(), device: p.device.Name,
		summary:  fmt.Sprintf("Packets to or from %s are being lost.", p),
		evidence: append(append(damage, loss...).lines(), fmt.Sprintf("%s: %d packets received in %s", p, received, in)),
	}
	if len(damage) > 0 {
		o.severity, o.variant, o.summary = finding.Warning, "damage", fmt.Sprintf("%s receives damaged packets.", p)
		o.fix = finding.FixCable()
	}
	p.host.found(o)
}

// isHarmful reports whether losses are frequent enough to cost throughput. A single loss gives no rate, however few
// packets came with it, and may raise several counters by one each. A busy host's late acknowledgements cause ACK
// timeouts too, so without a drop or a sequence error it takes one timeout a second.
func isHarmful(loss rises, received uint64) bool {
	// Go-back-N halves the throughput at about one loss in a thousand packets.
	const packetsPerLoss = 1000
	timeouts := driver.Counters(driver.AckTimeout)
	repeated := slices.ContainsFunc(loss, func(r rise) bool { return r.by > 1 })
	shown := slices.ContainsFunc(loss, func(r rise) bool {
		return !slices.Contains(timeouts, r.name) || float64(r.by) >= r.in.length().Seconds()
	})
	return repeated && shown && loss.total()*packetsPerLoss >= received
}

func examineFlaps(p *port) {
	h := p.host
	evidence := append(h.window.rose(p, driver.Counters(driver.LinkFlap)...), p.statisticsRose(meaning(driver.LinkFlap))...).lines()
	if first := h.history[0]; first.Latest() == h.window.before && p.Netdev != "" {
		was, _ := interfaceNamed(first.Network, p.Netdev)
		if now, _ := interfaceNamed(h.Network, p.Netdev); was.CarrierChanges.OK && now.Index == was.Index && now.CarrierChanges.V > was.CarrierChanges.V+1 {
			evidence = append(evidence, fmt.Sprintf("%s: the carrier changed %d times in %s", p.Netdev, now.CarrierChanges.V-was.CarrierChanges.V, h.window))
		}
	}
	if len(evidence) > 0 {
		h.found(observation{
			id: finding.LinkFlapping, severity: finding.Error, subject: p.String(), device: p.device.Name, evidence: evidence,
			summary: fmt.Sprintf("The link of %s went down or retrained within the last %s.", p, h.window),
		})
	}
}

func examinePauses(p *port) {
	// A pause frame stops a 100 Gb/s link for at most 335 µs, so stormRate of them can stop it for good.
	const stormRate, stormShare = 3000, 0.5
	seconds := p.host.window.length().Seconds()
	risen := p.statisticsRose(func(name string) bool { return driver.PauseUnitOf(name) != driver.NotPause })
	timed := slices.ContainsFunc(risen, func(r rise) bool { return driver.PauseUnitOf(r.name) == driver.PauseMicroseconds })
	storm := slices.ContainsFunc(risen, func(r rise) bool {
		switch driver.PauseUnitOf(r.name) {
		case driver.PauseStorms:
			return true
		case driver.PauseMicroseconds:
			return float64(r.by)/1e6 >= stormShare*seconds
		case driver.PauseFrames:
			return !timed && float64(r.by) >= stormRate*seconds
		}
		return false
	})
	if storm && seconds > 0 {
		p.host.found(observation{
			id: finding.PauseStorm, severity: finding.Warning, subject: risen[0].subject, device: p.device.Name, evidence: risen.lines(),
			summary: fmt.Sprintf("Pause frames hold up %s for much of the time.", risen[0].subject),
		})
	}
}
