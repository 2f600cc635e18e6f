package snapshot

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/opt"
)

// The groups of CM counters: drivers/infiniband/core/cm.c.
const (
	CMTxMsgs       = "cm_tx_msgs"
	CMTxRetries    = "cm_tx_retries"
	CMRxMsgs       = "cm_rx_msgs"
	CMRxDuplicates = "cm_rx_duplicates"
)

// CMGroups and CMMessages span the CM counters.
var (
	CMGroups   = []string{CMTxMsgs, CMTxRetries, CMRxMsgs, CMRxDuplicates}
	CMMessages = []string{"req", "mra", "rej", "rep", "rtu", "dreq", "drep", "sidr_req", "sidr_rep", "lap", "apr"}
)

// Counter is one counter, as the kernel gives it.
type Counter struct {
	// Group is its folder's name: counters, hw_counters, cm_tx_msgs and so on.
	Group string            `json:"group"`
	Name  string            `json:"name"`
	Value opt.Value[uint64] `json:"value,omitzero"`
	// Reason says why Value is absent.
	Reason string `json:"reason,omitempty"`
}

// BytesPerUnit is 0 for a counter that does not count data. The standard data counters count 4-byte words.
func (c Counter) BytesPerUnit() uint64 {
	switch name := strings.TrimSuffix(c.Name, "_64"); {
	case strings.HasPrefix(c.Group, "counters") && (name == "port_xmit_data" || name == "port_rcv_data"):
		return 4
	case strings.HasSuffix(name, "_bytes") || strings.HasSuffix(name, "Octets"):
		return 1
	}
	return 0
}

// Scaled gives the value of a data counter in bytes, and that of any other counter as it is.
func (c Counter) Scaled() opt.Value[uint64] {
	return opt.Value[uint64]{V: c.Value.V * max(1, c.BytesPerUnit()), OK: c.Value.OK}
}

// Saturated reports whether a standard counter has reached the largest value of its width, where it stays until it is
// reset. The widths are those of PORT_PMA_ATTR in drivers/infiniband/core/sysfs.c.
func (c Counter) Saturated() bool {
	if c.Group != "counters" || !c.Value.OK {
		return false
	}
	switch c.Name {
	case "local_link_integrity_errors", "excessive_buffer_overrun_errors":
		return c.Value.V == 1<<4-1
	case "link_error_recovery", "link_downed", "port_xmit_constraint_errors", "port_rcv_constraint_errors":
		return c.Value.V == 1<<8-1
	case "symbol_error", "port_rcv_errors", "port_rcv_remote_physical_errors", "port_rcv_switch_relay_errors", "port_xmit_discards", "VL15_dropped":
		return c.Value.V == 1<<16-1
	case "port_xmit_wait", "port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets":
		// Most adapters have 64 bits for the last four, and those pass this value too fast to be seen at it.
		return c.Value.V == 1<<32-1
	}
	return false
}

// Counters is a list of counters.
type Counters []Counter

// Get returns one counter's value, if it is there and could be read.
func (cs Counters) Get(group, name string) (uint64, bool) {
	for _, c := range cs {
		if c.Name == name && c.Group == group {
			return c.Value.Get()
		}
	}
	return 0, false
}

// NetdevCounters turns a netdev's ethtool statistics into counters of the group "ethtool", sorted by name.
func NetdevCounters(statistics map[string]uint64) Counters {
	counters := make(Counters, 0, len(statistics))
	for _, name := range slices.Sorted(maps.Keys(statistics)) {
		counters = append(counters, Counter{Group: "ethtool", Name: name, Value: opt.Of(statistics[name])})
	}
	return counters
}

// Since pairs each counter with its earlier reading. Data counters are compared in bytes.
//
//	for counter, delta := range after.Since(before) {
//		if delta.Rose() {
//			fmt.Println(counter.Name, "rose by", delta.Rise().V, "to", delta.After.V)
//		}
//	}
func (cs Counters) Since(before Counters) iter.Seq2[Counter, CounterDelta] {
	return func(yield func(Counter, CounterDelta) bool) {
		for i, c := range cs {
			// Two readings nearly always list the same counters in the same order, which saves the search.
			earlier := before
			if i < len(before) && before[i].Name == c.Name && before[i].Group == c.Group {
				earlier = before[i:]
			}
			if !yield(c, CounterDelta{Before: earlier.scaled(c.Group, c.Name), After: c.Scaled()}) {
				return
			}
		}
	}
}

// Delta is Since for one counter, which either list may lack.
func (cs Counters) Delta(before Counters, group, name string) CounterDelta {
	return CounterDelta{Before: before.scaled(group, name), After: cs.scaled(group, name)}
}

func (cs Counters) scaled(group, name string) opt.Value[uint64] {
	value, ok := cs.Get(group, name)
	return Counter{Group: group, Name: name, Value: opt.Value[uint64]{V: value, OK: ok}}.Scaled()
}

// CounterDelta is two readings of one counter. The counter rose, stood still or went back, or else a reading is
// missing and nothing is known.
type CounterDelta struct {
	Before, After opt.Value[uint64]
}

// Known reports whether the counter was read both times.
func (d CounterDelta) Known() bool { return d.Before.OK && d.After.OK }

// Rose reports whether the counter is known to have gone up.
func (d CounterDelta) Rose() bool { return d.Known() && d.After.V > d.Before.V }

// WentBack reports whether the counter is known to have gone down, because it was reset or wrapped around.
func (d CounterDelta) WentBack() bool { return d.Known() && d.After.V < d.Before.V }

// Rise is what the counter counted between the readings. It is absent if one is missing or the counter went back.
func (d CounterDelta) Rise() opt.Value[uint64] {
	if !d.Known() || d.WentBack() {
		return opt.Value[uint64]{}
	}
	return opt.Of(d.After.V - d.Before.V)
}

// Difference is the later reading less the earlier, so it is negative if the counter went back.
func (d CounterDelta) Difference() opt.Value[int64] {
	if !d.Known() {
		return opt.Value[int64]{}
	}
	return opt.Of(int64(d.After.V - d.Before.V))
}

// PerSecond is the rate of the rise. It is absent if the rise is, or if no time passed between the readings.
func (d CounterDelta) PerSecond(elapsed time.Duration) opt.Value[float64] {
	rise, ok := d.Rise().Get()
	if !ok || elapsed <= 0 {
		return opt.Value[float64]{}
	}
	return opt.Of(float64(rise) / elapsed.Seconds())
}
