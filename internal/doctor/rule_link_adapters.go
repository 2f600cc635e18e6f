package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rdmascope/internal/driver"
	"rdmascope/internal/finding"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

func describePCILink(l snapshot.PCILink) string {
	return fmt.Sprintf("%g GT/s x%d", l.GigaTransfers, l.Lanes)
}

func bitsPerSecond(l snapshot.PCILink) float64 { return l.GigaTransfers * float64(l.Lanes) * 1e9 }

func examineSpeed(p *port) {
	if !driver.Named(p.device.Driver).Soft && p.active() {
		examinePortSpeed(p)
		examinePCIeSpeed(p)
	}
}

func examinePortSpeed(p *port) {
	h := p.host
	if p.infiniBand() && strings.Contains(string(p.Rate), "(1X") {
		h.found(observation{
			id: finding.LinkSlow, severity: finding.Warning, subject: p.String(), device: p.device.Name, variant: "lane", evidence: []string{fmt.Sprintf("%s: rate %s", p, p.Rate)},
			summary: fmt.Sprintf("%s runs on a single lane.", p), fix: finding.FixLinkWidth(),
		})
	}
	known := filter(p.adapters(), func(a *snapshot.Adapter) bool { return a.Speeds.V.Current.OK && a.Speeds.V.Supported.OK })
	if p.infiniBand() || len(known) == 0 {
		h.skipMinor(minorGap{what: "a port's rate against its highest", why: "only an Ethernet adapter's link modes give that; it is compared with its siblings"}, p.String())
		return
	}
	for _, a := range filter(known, func(a *snapshot.Adapter) bool { return a.Speeds.V.Current.V < a.Speeds.V.Supported.V }) {
		s := a.Speeds.V
		// A slower switch or cable is often by design. Two ends that both offer more have failed to reach it.
		bothOfferMore := min(s.Advertised.V, s.Peer.V) > s.Current.V
		h.found(observation{
			id: finding.LinkSlow, severity: severityIf(bothOfferMore, finding.Warning, finding.Info), subject: p.String(), device: p.device.Name, variant: fmt.Sprint("capability ", bothOfferMore),
			summary:  fmt.Sprintf("%s runs at %s, and its adapter can do %s.", p, describeSpeed(s.Current), describeSpeed(s.Supported)),
			evidence: []string{fmt.Sprintf("%s advertises up to %s, and its peer up to %s", a.Netdev, describeSpeed(s.Advertised), describeSpeed(s.Peer))},
			fix:      finding.FixLinkModes(a.Netdev),
		})
	}
}

func describeSpeed(megabits opt.Value[uint32]) string {
	if !megabits.OK {
		return "an unknown speed"
	}
	return fmt.Sprintf("%g Gb/s", float64(megabits.V)/1000)
}

func examinePCIeSpeed(p *port) {
	h := p.host
	f, _ := h.function(p.device.PCI)
	if !f.Link.OK || !f.MaxLink.OK {
		h.skipMinor(minorGap{"the PCIe link", "sysfs does not give its speed", []finding.ID{finding.PauseStorm}}, p.device.Name)
		return
	}
	if bitsPerSecond(f.Link.V) >= bitsPerSecond(f.MaxLink.V) {
		return
	}
	o := observation{
		id: finding.PCIeSlow, severity: finding.Warning, subject: p.device.Name, device: p.device.Name,
		summary:  fmt.Sprintf("The PCIe link of %s runs at %s, and could do %s.", p.device.Name, describePCILink(f.Link.V), describePCILink(f.MaxLink.V)),
		evidence: []string{fmt.Sprintf("%s (%s): %s of %s; port rate %s", p.device.Name, f.Address, describePCILink(f.Link.V), describePCILink(f.MaxLink.V), p.Rate)},
	}
	if slot, _ := h.function(f.Bridge); slot.MaxLink.OK && f.Link.V.Lanes >= min(slot.MaxLink.V.Lanes, f.MaxLink.V.Lanes) &&
		f.Link.V.GigaTransfers >= min(slot.MaxLink.V.GigaTransfers, f.MaxLink.V.GigaTransfers) {
		rate, _ := p.Rate.BitsPerSecond()
		o.severity, o.variant = severityIf(rate > bitsPerSecond(f.Link.V), finding.Warning, finding.Info), "slot"
		o.evidence = append(o.evidence, fmt.Sprintf("its slot %s can do %s", slot.Address, describePCILink(slot.MaxLink.V)))
		o.fix = finding.FixSlot()
	}
	h.found(o)
}

func compareAdapters(e *exam) {
	var models groups[string, *port]
	for _, ports := range e.siblings().all {
		if driver.Named(ports[0].device.Driver).Soft {
			compareQoS(e, ports)
			continue
		}
		compareRates(ports)
		compareQoS(e, ports)
		for _, p := range filter(ports, func(p *port) bool { return p.device.Firmware != "" }) {
			models.add(p.model(), p)
		}
	}
	for model, ports := range models.all {
		if d, differ := disagree("firmware", each(ports, func(p *port) reading { return reading{p.host, p.label(), p.device.Firmware} })); differ {
			e.found(hostOf(ports), observation{
				id: finding.FirmwareDiffers, severity: finding.Warning, subject: model, evidence: d.evidence, oddHosts: d.oddHosts,
				summary: fmt.Sprintf("The firmware of %s differs from %s on other adapters of model %s.", list(d.odd), d.usual, model),
			})
		}
	}
}

// compareRates compares each port with the median, so that one faster port does not make all others slow.
func compareRates(ports []*port) {
	rate := func(p *port) float64 {
		bits, _ := p.Rate.BitsPerSecond()
		return bits
	}
	ports = filter(ports, func(p *port) bool { return rate(p) > 0 })
	slices.SortStableFunc(ports, func(a, b *port) int { return cmp.Compare(rate(a), rate(b)) })
	for _, p := range ports {
		if usual := ports[len(ports)/2]; rate(p) < rate(usual) {
			p.host.found(observation{
				id: finding.LinkSlow, severity: finding.Warning, subject: p.String(), device: p.device.Name,
				summary:  fmt.Sprintf("%s runs at %s, and like ports at %s.", p, p.Rate, usual.Rate),
				evidence: []string{fmt.Sprintf("%s: rate %s", p.label(), p.Rate), fmt.Sprintf("%s: rate %s", usual.label(), usual.Rate)},
			})
		}
	}
}

// qos gives a port's settings by names that are the same for all ports.
func (p *port) qos() map[string]string {
	settings := map[string]string{}
	folders := []string{fmt.Sprintf("/sys/kernel/config/rdma_cm/%s/ports/%d/", p.device.Name, p.Number)}
	// A copy of sysfs without its links does not show which driver a device has.
	for _, d := range driver.All() {
		folders = append(folders, d.SettingsDirs(p.device.Name, p.device.PCI, p.Number)...)
	}
	for _, a := range p.adapters() {
		folders = append(folders, "/sys/class/net/"+a.Netdev+"/")
		addDCB(settings, a)
	}
	for file, value := range p.host.Settings {
		for _, folder := range folders {
			if name, ok := strings.CutPrefix(file, folder); ok {
				settings[name] = cmp.Or(value, "unset")
			}
		}
	}
	return settings
}

func addDCB(settings map[string]string, a *snapshot.Adapter) {
	if pause, ok := a.Pause.Get(); ok {
		settings["global pause"] = fmt.Sprintf("rx %t, tx %t", pause.RX, pause.TX)
	}
	if pfc, ok := a.DCB.V.PFC.Get(); ok {
		var priorities []string
		for priority := range 8 {
			if pfc.Enabled&(1<<priority) != 0 {
				priorities = append(priorities, fmt.Sprint(priority))
			}
		}
		settings["PFC"] = "off"
		if len(priorities) > 0 {
			settings["PFC"] = "on for priority " + strings.Join(priorities, ",")
		}
	}
	if a.DCB.OK {
		settings["the DSCP map"] = cmp.Or(strings.Trim(fmt.Sprint(a.DCB.V.DSCP), "map[]"), "empty")
	}
}

func compareQoS(e *exam, ports []*port) {
	ports = filter(ports, (*port).roce)
	var readings groups[string, reading]
	for _, p := range ports {
		settings := p.qos()
		if _, ok := settings["PFC"]; !ok && !driver.Named(p.device.Driver).Soft {
			bearsOn := []finding.ID{finding.LinkLossy, finding.PauseStorm}
			p.host.skipMinor(minorGap{"PFC and DSCP settings", "the adapter's DCB settings were not read", bearsOn}, p.device.Name)
		}
		for _, name := range sortedKeys(settings) {
			readings.add(name, reading{p.host, p.label(), settings[name]})
		}
	}
	for name, values := range readings.all {
		if d, differ := disagree(name, values); differ {
			e.found(hostOf(ports), observation{
				id: finding.QoSDiffers, severity: finding.Warning, subject: name, evidence: d.evidence, oddHosts: d.oddHosts,
				summary: fmt.Sprintf("The setting of %s on %s differs from that of like ports.", name, list(d.odd)),
			})
		}
	}
}
