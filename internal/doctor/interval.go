package doctor

import (
	"fmt"
	"slices"
	"time"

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

func (rs rises) lines() []string { return each(rs, rise.String) }

// rose lists which of a port's named counters went up. A CM counter is named with its group, as "cm_tx_msgs/req".
// The counters of a whole device count for its first port.
func (i interval) rose(p *port, names ...string) rises {
	if i.before == nil {
		return nil
	}
	numbers := []uint32{p.Number}
	if p.Port == p.device.Ports[0] && p.Number != 0 {
		numbers = append(numbers, 0)
	}
	var risen rises
	for _, number := range numbers {
		before := i.before.Device(p.device.Name).Counters[number]
		for _, c := range i.after.Device(p.device.Name).Counters[number] {
			name := c.Name
			if slices.Contains(snapshot.CMGroups, c.Group) {
				name = c.Group + "/" + c.Name
			}
			if !slices.Contains(names, name) {
				continue
			}
			if was, ok := before.Get(c.Group, c.Name); ok && c.Value.V > was {
				risen = append(risen, rise{p.String(), name, c.Value.V - was, c.Value.V, i})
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
	for _, name := range sortedKeys(after) {
		if was, ok := before[name]; ok && after[name] > was && wanted(name) {
			risen = append(risen, rise{netdev, name, after[name] - was, after[name], i})
		}
	}
	return risen
}
