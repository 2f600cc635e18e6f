package doctor

import (
	"fmt"
	"slices"
	"strings"
)

const (
	linkLossy         ID = "link-lossy"
	linkFlapping      ID = "link-flapping"
	pauseStorm        ID = "pause-storm"
	qosDiffers        ID = "qos-differs"
	linkSlow          ID = "link-slow"
	pcieSlow          ID = "pcie-slow"
	firmwareDiffers   ID = "firmware-differs"
	firmwareUnhealthy ID = "firmware-unhealthy"
)

func linkRule() *Rule {
	return &Rule{Number: 13, Name: "link", Title: "Links and adapters", examine: examineLinks, compare: compareAdapters, Kinds: []Kind{
		{ID: linkLossy, noun: "port", causes: pathFaults(linkFlapping, receiverNotReady, peerUnresponsive), Meaning: "Packets are being lost or damaged."},
		{ID: linkFlapping, noun: "port", Meaning: "A link went down while it was watched."},
		{ID: pauseStorm, noun: "netdev", Meaning: "A link is paused for much of the time."},
		{ID: qosDiffers, noun: "setting", Meaning: "PFC, ECN or DSCP settings differ between like ports."},
		{ID: linkSlow, noun: "port", Meaning: "A port is slower than its siblings or than it can be."},
		{ID: pcieSlow, noun: "adapter", Meaning: "An adapter's PCIe link is slower than it can be."},
		{ID: firmwareDiffers, noun: "model", Meaning: "Like adapters have different firmware."},
		{ID: firmwareUnhealthy, noun: "reporter", Meaning: "A devlink health reporter is in its error state."},
	}}
}

var (
	damageCounters = []string{
		"symbol_error", "port_rcv_errors", "port_rcv_remote_physical_errors", "local_link_integrity_errors",
		"excessive_buffer_overrun_errors", "rx_icrc_encapsulated",
	}
	damageStatistics = []string{"rx_crc_errors_phy", "rx_symbol_err_phy", "rx_crc_errors", "rx_fcs_err_frames"}
	lossCounters     = []string{
		"out_of_seq_request", "rcvd_seq_err", "out_of_sequence", "packet_seq_err", "implied_nak_seq_err", "seq_err_naks_rcvd",
		"oos_drop_count", "port_xmit_discards",
	}
	lossStatistics = []string{"rx_discards_phy", "tx_discards_phy"}
	flapCounters   = []string{"link_downed", "link_error_recovery"}
)

func (p *port) statisticsRose(wanted func(string) bool) (risen rises) {
	for _, a := range p.adapters() {
		risen = append(risen, p.host.window.statisticsRose(a.Netdev, wanted)...)
	}
	return risen
}

func among(names ...string) func(string) bool {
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
				id: firmwareUnhealthy, severity: Error, subject: instance.Device + " " + r.Name, device: instance.Device,
				summary:  fmt.Sprintf("The health reporter %s of adapter %s is in its error state.", r.Name, instance.Device),
				evidence: []string{fmt.Sprintf("%s %s: %d errors, %d recoveries", instance.Device, r.Name, r.Errors, r.Recoveries)},
				fix:      advise("Save the evidence with \"rdmascope dump --firmware\". Then \"devlink health recover\" may help, and drops all connections."),
			}
			if i := slices.IndexFunc(h.ports, func(p *port) bool { return p.device.PCI == instance.Device }); i >= 0 {
				o.device = h.ports[i].device.Name
			}
			h.found(o)
		}
	}
}

func examineLoss(p *port) {
	// Go-back-N halves the throughput at about one loss in a thousand packets.
	const packetsPerLoss = 1000
	in := p.host.window
	damage := append(in.rose(p, damageCounters...), p.statisticsRose(among(damageStatistics...))...)
	loss := append(in.rose(p, slices.Concat(lossCounters, timeoutCounters)...), p.statisticsRose(among(lossStatistics...))...)
	if len(damage)+len(loss) == 0 {
		return
	}
	received := in.rose(p, receivedCounters...).total()
	o := observation{
		id: linkLossy, severity: severityIf(loss.total()*packetsPerLoss >= received, Warning, Info), subject: p.String(), device: p.device.Name,
		summary:  fmt.Sprintf("Packets to or from %s are being lost.", p),
		evidence: append(append(damage, loss...).lines(), fmt.Sprintf("%s: %d packets received in %s", p, received, in)),
		fix:      advise("Look for drops on the switch ports along the path. Under congestion RoCE needs PFC or ECN, set alike on hosts and switches."),
	}
	if len(damage) > 0 {
		o.severity, o.variant, o.summary = Warning, "damage", fmt.Sprintf("%s receives damaged packets.", p)
		o.fix = advise("Reseat, clean or replace the cable and its transceivers.")
	}
	p.host.found(o)
}

func examineFlaps(p *port) {
	h := p.host
	evidence := append(h.window.rose(p, flapCounters...), p.statisticsRose(among("link_down_events_phy"))...).lines()
	if first := h.history[0]; first.Latest() == h.window.before && p.Netdev != "" {
		was, _ := interfaceNamed(first.Network, p.Netdev)
		if now, _ := interfaceNamed(h.Network, p.Netdev); was.CarrierChanges.OK && now.Index == was.Index && now.CarrierChanges.V > was.CarrierChanges.V+1 {
			evidence = append(evidence, fmt.Sprintf("%s: the carrier changed %d times in %s", p.Netdev, now.CarrierChanges.V-was.CarrierChanges.V, h.window))
		}
	}
	if len(evidence) > 0 {
		h.found(observation{
			id: linkFlapping, severity: Error, subject: p.String(), device: p.device.Name, evidence: evidence,
			summary: fmt.Sprintf("The link of %s went down or retrained within the last %s.", p, h.window),
			fix:     advise("Unless someone reset it: check the cable, the transceiver's temperature and the switch's log."),
		})
	}
}

func examinePauses(p *port) {
	// A pause frame stops a 100 Gb/s link for at most 335 µs, so stormRate of them can stop it for good.
	const stormRate, stormShare = 3000, 0.5
	seconds := p.host.window.length().Seconds()
	risen := p.statisticsRose(func(name string) bool {
		return strings.Contains(name, "pause") && !strings.Contains(name, "transition") || strings.Contains(name, "pfc") || strings.Contains(name, "xoff")
	})
	timed := slices.ContainsFunc(risen, func(r rise) bool { return strings.HasSuffix(r.name, "pause_duration") })
	storm := slices.ContainsFunc(risen, func(r rise) bool {
		switch {
		case strings.Contains(r.name, "storm"):
			return true
		case strings.HasSuffix(r.name, "pause_duration"): // microseconds
			return float64(r.by)/1e6 >= stormShare*seconds
		}
		return !timed && !strings.Contains(r.name, "duration") && float64(r.by) >= stormRate*seconds
	})
	if storm && seconds > 0 {
		p.host.found(observation{
			id: pauseStorm, severity: Warning, subject: risen[0].subject, device: p.device.Name, evidence: risen.lines(),
			summary: fmt.Sprintf("Pause frames hold up %s for much of the time.", risen[0].subject),
			fix:     advise("Pauses sent (tx) mean that this host is too slow: check its PCIe link. For pauses received, find the slow receiver from the switch, and enable its PFC watchdog and ECN."),
		})
	}
}
