package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/driver"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

// interval is the time between two samples. before is nil where there is only one.
type interval struct{ before, after *snapshot.Sample }

const oneSample = "there is only one sample, and old totals prove nothing"

func (i interval) length() time.Duration {
	if i.before == nil {
		return 0
	}
	return i.after.Time.Sub(i.before.Time)
}

func (i interval) String() string { return text.Duration(i.length()) }

// rise is a counter that went up.
type rise struct {
	subject, name string
	by, to        uint64
	in            interval
}

func (r rise) String() string {
	return fmt.Sprintf("%s: %s rose by %d in %s, to %d", r.subject, r.name, r.by, r.in, r.to)
}

type rises []rise

func (rs rises) total() (sum uint64) {
	for _, r := range rs {
		sum += r.by
	}
	return sum
}

// repeated reports whether a counter rose more than once. One event may raise several counters by one each.
func (rs rises) repeated() bool {
	return slices.ContainsFunc(rs, func(r rise) bool { return r.by > 1 })
}

// without leaves out the counters with these names.
func (rs rises) without(names []string) rises {
	return filter(rs, func(r rise) bool { return !slices.Contains(names, r.name) })
}

func (rs rises) lines() []string { return each(rs, rise.String) }

// rose lists which of a port's named counters went up. A CM counter is named with its group, as "cm_tx_msgs/req".
func (i interval) rose(p *port, names ...string) rises {
	if i.before == nil {
		return nil
	}
	var risen rises
	for _, number := range p.counterSets() {
		before := i.before.Device(p.device.Name).Counters[number]
		for c, delta := range i.after.Device(p.device.Name).Counters[number].Since(before) {
			if !delta.Rose() {
				continue
			}
			name := c.Name
			if slices.Contains(snapshot.CMGroups, c.Group) {
				name = c.Group + "/" + c.Name
			}
			if slices.Contains(names, name) {
				risen = append(risen, rise{p.String(), name, delta.Rise().V, delta.After.V, i})
			}
		}
	}
	return risen
}

// statisticsRose is rose for a netdev's ethtool statistics.
func (i interval) statisticsRose(netdev string, wanted func(name string) bool) rises {
	if i.before == nil {
		return nil
	}
	var risen rises
	before, after := i.before.NetdevStatistics[netdev], i.after.NetdevStatistics[netdev]
	for name, value := range after {
		was, known := before[name]
		delta := snapshot.CounterDelta{Before: opt.Value[uint64]{V: was, OK: known}, After: opt.Of(value)}
		if delta.Rose() && wanted(name) {
			risen = append(risen, rise{netdev, name, delta.Rise().V, value, i})
		}
	}
	slices.SortFunc(risen, func(a, b rise) int { return strings.Compare(a.name, b.name) })
	return risen
}

// received counts the packets that came in on a port.
func (i interval) received(p *port) uint64 { return i.rose(p, p.receivedCounters()...).total() }

// traffic counts the packets that went in the port's busier direction.
func (i interval) traffic(p *port) uint64 {
	return max(i.received(p), i.rose(p, p.trafficCounters(driver.PacketsSent)...).total())
}

// receivedCounters names the counters that add up to the port's received packets, or gives nil if none counts.
func (p *port) receivedCounters() []string { return p.trafficCounters(driver.PacketsReceived) }

func (p *port) trafficCounters(meaning driver.Meaning) []string {
	counters := p.counters()
	return driver.TrafficCounters(meaning, func(name string) bool {
		return slices.ContainsFunc(counters, func(c snapshot.Counter) bool { return c.Name == name && c.Value.V > 0 && !c.Saturated() })
	})
}

// counters gives the port's counters in the latest sample.
func (p *port) counters() (all snapshot.Counters) {
	for _, number := range p.counterSets() {
		all = append(all, p.host.Latest().Device(p.device.Name).Counters[number]...)
	}
	return all
}

func (p *port) hasCounter(names ...string) bool {
	return slices.ContainsFunc(p.counters(), func(c snapshot.Counter) bool { return c.Value.OK && slices.Contains(names, c.Name) })
}

// counterSets gives the keys of a port's counters in a sample. The whole device's, under 0, count for its first port.
func (p *port) counterSets() []uint32 {
	if p.Port == p.device.Ports[0] && p.Number != 0 {
		return []uint32{p.Number, 0}
	}
	return []uint32{p.Number}
}
