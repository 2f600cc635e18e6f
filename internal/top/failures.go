package top

import (
	"fmt"
	"slices"
	"time"

	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
)

const maxFailures = 200

// failureRow counts the occurrences of one finding. The finding's evidence is that of the latest.
type failureRow struct {
	*finding.Finding
	latest time.Time
	times  int
}

// newFailure is one occurrence of a cause, with the catalogue's advice. The summary is a clause.
func newFailure(at time.Time, id finding.ID, subject, summary string, evidence ...string) failureRow {
	f := finding.New(id, finding.Error, summary)
	f.Subjects, f.Evidence = []string{subject}, evidence
	return failureRow{Finding: f, latest: at, times: 1}
}

func (f failureRow) subject() string { return f.Subjects[0] }

// failureList has the latest failures, newest first.
type failureList []failureRow

func (l *failureList) add(f failureRow) {
	rows := *l
	if i := slices.IndexFunc(rows, func(old failureRow) bool { return old.subject() == f.subject() && old.Summary == f.Summary }); i >= 0 {
		f.times += rows[i].times
		rows = slices.Delete(rows, i, i+1)
	}
	*l = slices.Insert(rows[:min(len(rows), maxFailures-1)], 0, f)
}

func (m *model) addFailure(f failureRow) {
	m.failures.add(f)
	m.updates++
}

func (m *model) noticePorts(before, after *snapshot.Snapshot) {
	now := after.Latest().Time
	for _, old := range before.Devices {
		device := after.Device(old.Name)
		if device == nil && old.Index.OK && slices.ContainsFunc(after.Devices, func(d *snapshot.Device) bool { return d.Index == old.Index }) {
			continue // renamed
		}
		if device == nil {
			m.addFailure(newFailure(now, finding.DeviceRemoved, old.Name, finding.Clause(finding.DeviceRemoved.Meaning())))
			continue
		}
		for _, was := range old.Ports {
			is := device.Port(was.Number)
			if is == nil || was.State.V != ib.PortActive || !is.State.OK || is.State.V == ib.PortActive {
				continue
			}
			id := finding.PortDown
			if is.State.V == ib.PortInit || is.State.V == ib.PortArmed {
				id = finding.PortNoManager
			}
			m.addFailure(newFailure(now, id, portName(device, is), "the port went from ACTIVE to "+is.State.V.String()))
		}
	}
}

// noticeRejections finds failed connections in the CM counters, if there is no trace to find them in.
func (m *model) noticeRejections(now time.Time, port string, before, after snapshot.Counters) {
	if m.untraced == "" {
		return
	}
	for _, sign := range []struct {
		group, message string
		id             finding.ID
		summary        string
	}{
		{snapshot.CMTxMsgs, "rej", finding.Rejected, "this host rejected a connection"},
		{snapshot.CMRxMsgs, "rej", finding.Rejected, finding.Clause(finding.Rejected.Meaning())},
		{snapshot.CMTxRetries, "req", finding.Resent, finding.Clause(finding.Resent.Meaning())},
	} {
		if d := after.Delta(before, sign.group, sign.message); d.Rose() {
			f := newFailure(now, sign.id, port, sign.summary,
				fmt.Sprintf("%s/%s rose to %d.", sign.group, sign.message, d.After.V), "Only a trace shows the peer and the cause: "+m.untraced)
			f.times = int(d.Rise().V)
			m.addFailure(f)
		}
	}
}

// noticeQPErrors skips a QP whose cm_id has disconnected, as that always ends in the error state.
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
				summary := "a QP of " + ownerName(*owners.Of(&o)) + " went from RTS to ERR"
				m.addFailure(newFailure(s.Latest().Time, finding.QPError, device.Name, summary, fmt.Sprintf("The latest was QP %d.", o.ID)))
			}
		}
	}
}
