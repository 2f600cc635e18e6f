// Package top is the live view: a model that snapshots feed, tables made from it, and a screen that shows them.
package top

import (
	"fmt"
	"slices"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/monitor"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

const (
	// historyLength is that of the longest sparkline.
	historyLength = 60
	maxFailures   = 200
)

// Failure is something that went wrong, once or many times alike.
type Failure struct {
	Time          time.Time
	Subject, What string
	// Details are those of the latest time.
	Details []string
	Count   int
}

// model is all that is known.
type model struct {
	glance *snapshot.Snapshot
	survey *monitor.Survey
	ports  map[string]*portRates
	// failures are newest first.
	failures []Failure
	// untraced says why connections' failures are not seen, if they are not.
	untraced string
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

func (m *model) addGlance(s *snapshot.Snapshot) {
	var before *snapshot.Sample
	if m.glance != nil {
		before = m.glance.Latest()
		m.noticePorts(m.glance, s)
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
			if ports[name] = rates; before != nil {
				rates.measure(before.Device(device.Name), s.Latest().Device(device.Name), port.Number)
				m.noticeRejections(s.Latest().Time, name, before.Device(device.Name).Counters[port.Number], s.Latest().Device(device.Name).Counters[port.Number])
			}
		}
	}
	m.glance, m.ports = s, ports
	m.updates++
}

// rate is unknown across a counter's reset.
func rate(before, after opt.Value[uint64], seconds float64) opt.Value[float64] {
	if !before.OK || !after.OK || after.V < before.V {
		return opt.Value[float64]{}
	}
	return opt.Of(float64(after.V-before.V) / seconds)
}

func (r *portRates) measure(before, after *snapshot.DeviceSample, port uint32) {
	seconds := after.CountedAt.Sub(before.CountedAt).Seconds()
	if seconds <= 0 {
		return
	}
	was, is := monitor.TrafficOf(before.Counters[port]), monitor.TrafficOf(after.Counters[port])
	r.received, r.sent = rate(was.ReceivedBytes, is.ReceivedBytes, seconds), rate(was.SentBytes, is.SentBytes, seconds)
	if r.inPackets = !is.SentBytes.OK; r.inPackets {
		r.received, r.sent = rate(was.ReceivedPackets, is.ReceivedPackets, seconds), rate(was.SentPackets, is.SentPackets, seconds)
	}
	if r.received.OK || r.sent.OK {
		r.history = append(r.history[max(0, len(r.history)+1-historyLength):], r.received.V+r.sent.V)
	}
	r.counters = map[[2]string]float64{}
	for _, c := range after.Counters[port] {
		old, ok := before.Counters[port].Get(c.Group, c.Name)
		if perSecond, ok := rate(opt.Value[uint64]{V: old, OK: ok}, c.Value, seconds).Get(); ok {
			if r.counters[[2]string{c.Group, c.Name}] = perSecond * float64(max(1, c.BytesPerUnit())); monitor.CountsErrors(c) {
				r.errors = opt.Of(r.errors.V + perSecond)
			}
		}
	}
}

func (m *model) addFailure(f Failure) {
	f.Count = max(f.Count, 1)
	if i := slices.IndexFunc(m.failures, func(old Failure) bool { return old.Subject == f.Subject && old.What == f.What }); i >= 0 {
		f.Count += m.failures[i].Count
		m.failures = slices.Delete(m.failures, i, i+1)
	}
	m.failures = slices.Insert(m.failures[:min(len(m.failures), maxFailures-1)], 0, f)
	m.updates++
}

func (m *model) noticePorts(before, after *snapshot.Snapshot) {
	now := after.Latest().Time
	for _, old := range before.Devices {
		device := after.Device(old.Name)
		if device == nil {
			m.addFailure(Failure{Time: now, Subject: old.Name, What: "the device went away"})
			continue
		}
		for _, was := range old.Ports {
			if is := device.Port(was.Number); is != nil && was.State.V == ib.PortActive && is.State.OK && is.State.V != ib.PortActive {
				m.addFailure(Failure{Time: now, Subject: portName(device, is), What: "the port went from ACTIVE to " + is.State.V.String()})
			}
		}
	}
}

// noticeRejections tells from counters what a trace would tell better.
func (m *model) noticeRejections(now time.Time, port string, before, after snapshot.Counters) {
	if m.untraced == "" {
		return
	}
	for _, sign := range []struct{ group, message, what string }{
		{snapshot.CMTxMsgs, "rej", "this host rejected a connection"},
		{snapshot.CMRxMsgs, "rej", "a peer rejected a connection"},
		{snapshot.CMTxRetries, "req", "a connection request got no answer, and was sent again"},
	} {
		was, known := before.Get(sign.group, sign.message)
		if is, _ := after.Get(sign.group, sign.message); known && is > was {
			m.addFailure(Failure{Time: now, Subject: port, What: sign.what, Count: int(is - was), Details: []string{
				fmt.Sprintf("%s/%s rose to %d.", sign.group, sign.message, is), "The peer and the cause take a trace: " + m.untraced,
			}})
		}
	}
}

func (m *model) addSurvey(survey *monitor.Survey) {
	if s := survey.Snapshot; m.survey != nil {
		m.noticeQPErrors(m.survey.Snapshot.Latest(), s)
	} else if n := len(s.Samples); n > 1 {
		m.noticeQPErrors(s.Samples[n-2], s)
	}
	m.survey = survey
	m.surveys++
	m.updates++
}

// noticeQPErrors passes over a QP whose cm_id has disconnected, as that always ends in the error state.
func (m *model) noticeQPErrors(before *snapshot.Sample, s *snapshot.Snapshot) {
	owners := s.Owners()
	for _, device := range s.Devices {
		working := map[uint32]bool{}
		for _, o := range before.Device(device.Name).Objects[snapshot.KindQP] {
			working[o.Key()] = o.QP != nil && o.QP.State == ib.QPStateRTS
		}
		sample := s.Latest().Device(device.Name)
		cmIDs := sample.CMIDsByQP()
		for _, o := range sample.Objects[snapshot.KindQP] {
			if id := cmIDs[o.ID]; o.QP != nil && o.QP.State == ib.QPStateError && working[o.Key()] && (id == nil || id.CMID.State == ib.CMIDConnect) {
				m.addFailure(Failure{
					Time: s.Latest().Time, Subject: device.Name, What: "a QP of " + ownerName(*owners.Of(&o)) + " went from RTS to ERR",
					Details: []string{fmt.Sprintf("The latest was QP %d. Its program's completions say why.", o.ID)},
				})
			}
		}
	}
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
