// Package top is the live view: a model that snapshots feed, tables made from it, and a screen that shows them.
package top

import (
	"fmt"

	"rdmascope/internal/monitor/result"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

// historyLength is that of the longest sparkline.
const historyLength = 60

// model is what top knows of the host.
type model struct {
	// reading is the latest reading of ports and counters.
	reading  *snapshot.Snapshot
	survey   *result.Survey
	ports    map[string]*portRates
	failures failureList
	// untraced says why connections' failures are not seen, if they are not.
	untraced      string
	traceWarnings []string
	// surveys and updates count up, so that a table knows when to be made again.
	surveys, updates int
}

// portRates is what a port did between the last two samples, in a second.
type portRates struct {
	received, sent, errors opt.Value[float64]
	// inPackets is set for a port that counts no bytes.
	inPackets bool
	history   []float64
	counters  map[[2]string]float64
}

func portName(device *snapshot.Device, port *snapshot.Port) string {
	return fmt.Sprintf("%s/%d", device.Name, port.Number)
}

func (m *model) addReading(s *snapshot.Snapshot) {
	var before *snapshot.Sample
	if m.reading != nil {
		before = m.reading.Latest()
		m.noticePorts(m.reading, s)
	} else if n := len(s.Samples); n > 1 {
		before = s.Samples[n-2]
	}
	ports := map[string]*portRates{}
	for _, device := range s.Devices {
		for _, port := range device.Ports {
			name, rates := portName(device, port), &portRates{}
			if known := m.ports[name]; known != nil {
				rates.history = known.history
			}
			ports[name] = rates
			if before != nil {
				rates.measure(before.Device(device.Name), s.Latest().Device(device.Name), port.Number)
				m.noticeRejections(s.Latest().Time, name, before.Device(device.Name).Counters[port.Number], s.Latest().Device(device.Name).Counters[port.Number])
			}
		}
	}
	m.reading, m.ports = s, ports
	m.updates++
}

func (r *portRates) measure(before, after *snapshot.DeviceSample, port uint32) {
	elapsed := after.CountedAt.Sub(before.CountedAt)
	if elapsed <= 0 {
		return
	}
	rate := func(was, is opt.Value[uint64]) opt.Value[float64] {
		return snapshot.CounterDelta{Before: was, After: is}.PerSecond(elapsed)
	}
	was, is := result.TrafficOf(before.Counters[port]), result.TrafficOf(after.Counters[port])
	r.received, r.sent = rate(was.ReceivedBytes, is.ReceivedBytes), rate(was.SentBytes, is.SentBytes)
	r.inPackets = !is.SentBytes.OK
	if r.inPackets {
		r.received, r.sent = rate(was.ReceivedPackets, is.ReceivedPackets), rate(was.SentPackets, is.SentPackets)
	}
	if r.received.OK || r.sent.OK {
		r.history = append(r.history[max(0, len(r.history)+1-historyLength):], r.received.V+r.sent.V)
	}
	r.counters = map[[2]string]float64{}
	for c, delta := range after.Counters[port].Since(before.Counters[port]) {
		perSecond, ok := delta.PerSecond(elapsed).Get()
		if !ok {
			continue
		}
		r.counters[[2]string{c.Group, c.Name}] = perSecond
		if result.CountsErrors(c) {
			r.errors = opt.Of(r.errors.V + perSecond)
		}
	}
}

func (m *model) addSurvey(survey *result.Survey) {
	if s := survey.Snapshot; m.survey != nil {
		m.noticeQPErrors(m.survey.Snapshot.Latest(), s)
	} else if n := len(s.Samples); n > 1 {
		m.noticeQPErrors(s.Samples[n-2], s)
	}
	m.survey = survey
	m.surveys++
	m.updates++
}

func ownerName(owner snapshot.Owner) string {
	switch {
	case owner.Comm == "":
		return "an unknown owner"
	case owner.PID == 0:
		return owner.Comm
	}
	return fmt.Sprintf("%s (%d)", owner.Comm, owner.PID)
}

// unread says why objects of a kind are not known, or gives otherwise.
func (m *model) unread(kind snapshot.Kind, otherwise string) string {
	if m.survey == nil {
		return "reading…"
	}
	if sources := m.survey.Snapshot.Missing(snapshot.ObjectSource(kind)); len(sources) > 0 {
		return "not known: " + text.Printable(sources[0].Reason)
	}
	return otherwise
}
