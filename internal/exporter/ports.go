package exporter

import (
	"maps"
	"slices"
	"strconv"

	"rdmascope/internal/monitor/result"
	"rdmascope/internal/snapshot"
)

func portLabel(port *snapshot.Port) string { return strconv.FormatUint(uint64(port.Number), 10) }

func (p *page) addDevice(s *snapshot.Snapshot, device *snapshot.Device) {
	name, sample := device.Name, s.Latest().Device(device.Name)
	guid := ""
	if device.NodeGUID.OK {
		guid = device.NodeGUID.V.String()
	}
	p.add(deviceInfo, 1, name, device.Driver, device.Firmware, device.BoardID, device.Model, guid, device.PCI)
	p.add(deviceUp, oneIf(!slices.ContainsFunc(s.Missing(snapshot.SourceDevice, snapshot.SourcePorts, snapshot.SourceCounters),
		func(source snapshot.Source) bool { return source.Subject == name && source.Status == snapshot.Failed })), name)
	if device.Presence != "" {
		p.add(deviceRemoving, oneIf(device.Presence == snapshot.Removing), name)
	}
	p.addCounts(objects, name, sample.Counts)
	missed := p.addCounters(sample.Counters[0], deviceEvents, deviceBytes, name)
	for _, port := range device.Ports {
		var counters snapshot.Counters
		if port.Number != 0 { // a switch's port 0 shares its place with the device's own counters
			counters = sample.Counters[port.Number]
		}
		p.addPort(name, port, result.TrafficOf(counters))
		missed += p.addCounters(counters, portEvents, portBytes, name, portLabel(port))
	}
	p.add(unreadable, float64(missed), name)
}

func (p *page) addCounts(f *family, device string, counts snapshot.Counts) {
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		p.add(f, float64(counts[kind]), device, kind.String())
	}
}

func (p *page) addPort(device string, port *snapshot.Port, traffic result.Traffic) {
	number := portLabel(port)
	p.add(portInfo, 1, device, number, string(port.LinkLayer), port.Netdev)
	addKnown(p, portState, port.State, device, number)
	addKnown(p, portPhysicalState, port.PhysState, device, number)
	if bits, ok := port.Rate.BitsPerSecond(); ok {
		p.add(portRate, bits/8, device, number)
	}
	addKnown(p, portReceivedBytes, traffic.ReceivedBytes, device, number)
	addKnown(p, portSentBytes, traffic.SentBytes, device, number)
	addKnown(p, portReceivedPackets, traffic.ReceivedPackets, device, number)
	addKnown(p, portSentPackets, traffic.SentPackets, device, number)
}

func cmFamily(group string) *family {
	switch group {
	case snapshot.CMTxMsgs:
		return cmSent
	case snapshot.CMRxMsgs:
		return cmReceived
	case snapshot.CMTxRetries:
		return cmRetries
	case snapshot.CMRxDuplicates:
		return cmDuplicates
	}
	return nil
}

// addCounters returns how many could not be read.
func (p *page) addCounters(counters snapshot.Counters, events, bytes *family, subject ...string) (missed int) {
	subject = slices.Grow(subject, 2)
	for _, c := range counters {
		value := float64(c.Value.V)
		switch cm := cmFamily(c.Group); {
		case !c.Value.OK:
			missed++
		case cm != nil && events == portEvents:
			p.add(cm, value, append(subject, c.Name)...)
		case c.BytesPerUnit() > 0:
			p.add(bytes, value*float64(c.BytesPerUnit()), append(subject, c.Group, c.Name)...)
		default:
			p.add(events, value, append(subject, c.Group, c.Name)...)
		}
	}
	return missed
}

// failure is the labels of rdmascope_source_failures.
type failure = [3]string

// failuresOf counts processes' and netdevs' failures without their names, which would make ever more series.
func failuresOf(s *snapshot.Snapshot) map[failure]int {
	failures := map[failure]int{}
	for _, source := range s.Sources {
		if source.Status != snapshot.Failed || source.Sample != 0 && source.Sample != len(s.Samples) {
			continue
		}
		device, how := "", "failed"
		if s.Device(source.Subject) != nil {
			device = source.Subject
		}
		if source.Hung {
			how = "hung"
		} else if source.Partial {
			how = "partial"
		}
		failures[failure{string(source.Name), device, how}]++
	}
	return failures
}
