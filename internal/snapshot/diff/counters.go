package diff

import (
	"maps"
	"slices"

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
	// Rise and PerSecond are absent for a counter that went back: it was reset, or has wrapped.
	Rise      opt.Value[uint64]  `json:"rise,omitzero"`
	PerSecond opt.Value[float64] `json:"per_second,omitzero"`
}

func (d Delta) over(seconds float64) Delta {
	if d.After >= d.Before {
		d.Rise = opt.Of(d.After - d.Before)
		d.PerSecond = opt.Value[float64]{V: float64(d.Rise.V) / max(seconds, 1e-9), OK: seconds > 0}
	}
	return d
}

// Counters lists the counters of a device's selected ports that moved between two samples.
func Counters(device *snapshot.Device, link query.Link, before, after *snapshot.DeviceSample) []Delta {
	seconds := 0.0
	if !before.CountedAt.IsZero() && !after.CountedAt.IsZero() {
		seconds = after.CountedAt.Sub(before.CountedAt).Seconds()
	}
	var deltas []Delta
	for _, port := range slices.Sorted(maps.Keys(after.Counters)) {
		subject := query.LinkName(device.Name, port)
		if port == 0 {
			subject = device.Name
		}
		if link.Port == 0 || link.Port == port {
			deltas = appendDeltas(deltas, subject, before.Counters[port], after.Counters[port], seconds)
		}
	}
	return deltas
}

func appendDeltas(deltas []Delta, subject string, before, after snapshot.Counters, seconds float64) []Delta {
	earlier := make(map[[2]string]opt.Value[uint64], len(before))
	for _, counter := range before {
		earlier[[2]string{counter.Group, counter.Name}] = counter.Value
	}
	for _, counter := range after {
		if was := earlier[[2]string{counter.Group, counter.Name}]; was.OK && counter.Value.OK && was != counter.Value {
			scale := max(1, counter.BytesPerUnit())
			deltas = append(deltas, Delta{
				Subject: subject, Group: counter.Group, Name: counter.Name, Bytes: counter.BytesPerUnit() > 0,
				Before: was.V * scale, After: counter.Value.V * scale,
			}.over(seconds))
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
		r.Counters = appendDeltas(r.Counters, netdev,
			asCounters(a.sample.NetdevStatistics[netdev]), asCounters(b.sample.NetdevStatistics[netdev]), r.Elapsed.V.Seconds())
	}
}

func asCounters(statistics map[string]uint64) snapshot.Counters {
	var counters snapshot.Counters
	for _, name := range slices.Sorted(maps.Keys(statistics)) {
		counters = append(counters, snapshot.Counter{Group: "ethtool", Name: name, Value: opt.Of(statistics[name])})
	}
	return counters
}
