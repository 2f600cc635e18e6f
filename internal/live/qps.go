package live

import (
	"errors"

	"rdmascope/internal/ib"
	"rdmascope/internal/record"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/timers"
)

// ObservedHost is a snapshot, with the settings of its QPs.
type ObservedHost struct {
	Snapshot *snapshot.Snapshot
	QPs      []*conn.QP
	// ProbeError says why there are no settings. It is nil on a host that has no QP with timers.
	ProbeError error
}

// ObserveQPs runs list, which lists QPs over netlink, and records the settings that the drivers report meanwhile.
func (s *Session) ObserveQPs(list func() (*snapshot.Snapshot, error)) (ObservedHost, error) {
	var host ObservedHost
	tracker := conn.QPTracker{Queried: func(q *conn.QP) { host.QPs = append(host.QPs, q) }}
	probeErr := s.Start(record.Options{Probes: record.QPQueries, Each: tracker.Add}, QPProbes)
	listed, err := list()
	if probeErr == nil {
		err = errors.Join(err, s.Close())
	} else if !errors.Is(probeErr, record.ErrNoTimers) {
		host.ProbeError = probeErr
	}
	if err != nil {
		return ObservedHost{}, err
	}
	host.Snapshot = listed
	timers.ForgetUnreported(listed, host.QPs)
	return host, nil
}

// QPWatch is the job of "rdmascope timeouts --watch".
type QPWatch struct {
	// PID, if not 0, is the only process to watch.
	PID   uint32
	Until Until
	// Started is called once the probes are in place.
	Started func()
	// Print gets each QP when its timers are set, or when a change to it is refused. An error ends the watch.
	Print func(*conn.QP) error
}

// Run watches until the session ends. The status is that of Session.Wait.
func (w QPWatch) Run(s *Session) (status int, err error) {
	filter := conn.Filter{PID: int32(w.PID)}
	var printErr error
	tracker := conn.QPTracker{Changed: func(q *conn.QP) {
		// A QP has its timers once it is ready to send. One that only receives never gets that far.
		ready := q.State.V >= ib.QPStateRTS || q.Type == ib.QPTypeXRCTarget
		if printErr != nil || !ready && q.Refused == nil || !filter.MatchesQP(q) {
			return
		}
		if printErr = w.Print(q); printErr != nil {
			s.Interrupt()
		}
	}}
	if err := s.Start(record.Options{Probes: record.QPChanges, Processes: w.PID != 0, Each: tracker.Add}, QPProbes); err != nil {
		return 0, err
	}
	w.Started()
	status, err = s.Wait(w.Until)
	err = errors.Join(err, s.Close())
	if lost := s.Lost(); lost > 0 {
		s.warn(text.Count(int(lost), "event") + " lost, so QPs may be missing")
	}
	return status, errors.Join(err, IgnoreClosedPipe(printErr))
}
