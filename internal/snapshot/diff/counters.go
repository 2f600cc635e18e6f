package diff

import (
	"maps"
	"slices"
	"time"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
)

// Delta is a counter that moved. Data counters are in bytes.
type Delta struct {
	// Subject is DEV/PORT, a device, or a netdev.
	Subject string `json:"subject"`
	Group   string `json:"group"`
	Name    string `json:"name"`
	Bytes   bool   `json:"bytes,omitempty"`
	Before  uint64 `json:"before"`
	After   uint64 `json:"after"`
	// Saturated is set if it has reached its maximum, so that it may have missed events.
	Saturated bool `json:"saturated,omitempty"`
	// Rise and PerSecond are absent for a counter that went back: it was reset, or has wrapped.
	Rise      opt.Value[uint64]  `json:"rise,omitzero"`
	PerSecond opt.Value[float64] `json:"per_second,omitzero"`
}

// Interval is the counters that moved between two samples.
type Interval struct {
	End     time.Time
	Elapsed time.Duration
	Deltas  []Delta
}

// Since compares the counters of the selected ports in a snapshot's latest sample with an earlier sample.
func Since(s *snapshot.Snapshot, link query.Link, before *snapshot.Sample) Interval {
	after := s.Latest()
	interval := Interval{End: after.Time, Elapsed: after.Time.Sub(before.Time)}
	for _, device := range link.Devices(s) {
		interval.Deltas = append(interval.Deltas, Counters(device, link, before.Device(device.Name), after.Device(device.Name))...)
	}
	return interval
}

// Counters lists the counters of a device's selected ports that moved between two samples.
func Counters(device *snapshot.Device, link query.Link, before, after *snapshot.DeviceSample) []Delta {
	var elapsed time.Duration
	if !before.CountedAt.IsZero() && !after.CountedAt.IsZero() {
		elapsed = after.CountedAt.Sub(before.CountedAt)
	}
	var deltas []Delta
	for _, port := range slices.Sorted(maps.Keys(after.Counters)) {
		subject := query.LinkName(device.Name, port)
		if port == 0 {
			subject = device.Name
		}
		if link.Port == 0 || link.Port == port {
			deltas = appendDeltas(deltas, subject, before.Counters[port], after.Counters[port], elapsed)
		}
	}
	return deltas
}

func appendDeltas(deltas []Delta, subject string, before, after snapshot.Counters, elapsed time.Duration) []Delta {
	for counter, d := range after.Since(before) {
		if d.Rose() || d.WentBack() {
			deltas = append(deltas, Delta{
				Subject: subject, Group: counter.Group, Name: counter.Name, Bytes: counter.BytesPerUnit() > 0,
				Before: d.Before.V, After: d.After.V, Rise: d.Rise(), PerSecond: d.PerSecond(elapsed), Saturated: counter.Saturated(),
			})
		}
	}
	return deltas
}

func (r *Result) compareCounters(a, b side) {
	for _, device := range b.Devices {
		before, after := a.sample.Device(device.Name), b.sample.Device(device.Name)
		if a.Device(device.Name) != nil && (len(before.Counters) == 0) != (len(after.Counters) == 0) {
			r.skip("counters of %s: they were not read both times", device.Name)
		}
		r.Counters = append(r.Counters, Counters(device, query.Link{}, before, after)...)
	}
	for _, netdev := range slices.Sorted(maps.Keys(b.sample.NetdevStatistics)) {
		before, after := snapshot.NetdevCounters(a.sample.NetdevStatistics[netdev]), snapshot.NetdevCounters(b.sample.NetdevStatistics[netdev])
		r.Counters = appendDeltas(r.Counters, netdev, before, after, r.Elapsed.V)
	}
}
