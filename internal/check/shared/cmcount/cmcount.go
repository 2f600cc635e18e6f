// Package cmcount reads the CM counters around a workload, and compares their rise with the messages that it caused.
package cmcount

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"rdmascope/internal/check"
	"rdmascope/internal/check/result"
	"rdmascope/internal/snapshot"
)

// Lag is how long the kernel gets to count a message, which it does when the send has completed.
const Lag = 2 * time.Second

// ResendTime is how long the CM waits for an answer on RoCE, rounded up: 4.6 s on Linux 6.12, and 6.2 s on 6.1.
const ResendTime = 6500 * time.Millisecond

// RootKey begins each port's part of a file of counters.
const RootKey = "counter_root"

// Counter names a CM counter.
type Counter struct{ Group, Message string }

// Sent is the counter of a message's sends, resends included.
func Sent(message string) Counter { return Counter{snapshot.CMTxMsgs, message} }

// Resent is the counter of a message's resends.
func Resent(message string) Counter { return Counter{snapshot.CMTxRetries, message} }

// Received is the counter of a message's arrivals, duplicates included.
func Received(message string) Counter { return Counter{snapshot.CMRxMsgs, message} }

// Duplicates is the counter of a message's repeated arrivals.
func Duplicates(message string) Counter { return Counter{snapshot.CMRxDuplicates, message} }

func (c Counter) String() string { return c.Group + "." + c.Message }

// MarshalText lets a counter be a JSON key.
func (c Counter) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// FormatDelta gives the counter's line in counters.delta.
func (c Counter) FormatDelta(rise int64) string { return fmt.Sprintf("%s.delta=%d", c, rise) }

// All lists a port's counters.
func All() (all []Counter) {
	for _, group := range snapshot.CMGroups {
		for _, message := range snapshot.CMMessages {
			all = append(all, Counter{group, message})
		}
	}
	return all
}

// Counts holds a number for each counter that has one.
type Counts map[Counter]int64

// Add adds 1 to one counter of each message, such as Sent.
func (c Counts) Add(counterOf func(message string) Counter, messages ...string) {
	for _, message := range messages {
		c[counterOf(message)]++
	}
}

// Read reads the counters of the ports under test, and leaves out a port that has none.
func Read(env *check.Env) (readings []check.PortCounters) {
	for _, p := range env.Ports {
		if reading, err := env.Host.Counters(p); err == nil {
			readings = append(readings, reading)
		}
	}
	return readings
}

// Format gives readings as a file. It leaves out a counter that could not be read.
func Format(readings []check.PortCounters) (file []byte) {
	for _, port := range readings {
		file = fmt.Appendf(file, "%s=%s\n", RootKey, port.Root)
		for _, c := range port.Counters {
			if c.Value.OK {
				file = fmt.Appendf(file, "%s.%s=%d\n", c.Group, c.Name, c.Value.V)
			}
		}
	}
	return file
}

// OfPort returns one port's counters, or none.
func OfPort(readings []check.PortCounters, port string) snapshot.Counters {
	if i := slices.IndexFunc(readings, func(p check.PortCounters) bool { return p.Port == port }); i >= 0 {
		return readings[i].Counters
	}
	return nil
}

// PortDeltas is how far a port's counters rose.
type PortDeltas struct {
	Port   string `json:"port"`
	Deltas Counts `json:"deltas"`
	// OtherTraffic is set if other programs' messages were counted too.
	OtherTraffic bool `json:"other_traffic"`
}

// Result is the measurements of a check that counts messages.
type Result struct {
	Counters []PortDeltas `json:"counters,omitempty"`
}

// Deltas has an element for each port in before. It leaves out a counter that was not read both times.
func Deltas(before, after []check.PortCounters) (ports []PortDeltas) {
	for _, old := range before {
		rises := Counts{}
		for c, delta := range OfPort(after, old.Port).Since(old.Counters) {
			if rise, known := delta.Difference().Get(); known {
				rises[Counter{c.Group, c.Name}] = rise
			}
		}
		ports = append(ports, PortDeltas{Port: old.Port, Deltas: rises})
	}
	return ports
}

// Total adds up the ports.
func Total(ports []PortDeltas) Counts {
	sum := Counts{}
	for _, p := range ports {
		for c, n := range p.Deltas {
			sum[c] += n
		}
	}
	return sum
}

// AnyPort is the key in Expected for messages whose port is not known.
const AnyPort = "all ports together"

// Expected is the least that a workload must have added to the counters, by port.
type Expected map[string]Counts

// On returns a port's counts, to add to.
func (e Expected) On(port string) Counts {
	if e[port] == nil {
		e[port] = Counts{}
	}
	return e[port]
}

// Shortfalls returns a problem for each counter that rose by less than expected.
func (e Expected) Shortfalls(ports []PortDeltas) (problems []result.Problem) {
	rises := map[string]Counts{AnyPort: Total(ports)}
	for _, p := range ports {
		rises[p.Port] = p.Deltas
	}
	for _, port := range slices.Sorted(maps.Keys(e)) {
		for _, c := range All() {
			want := e[port][c]
			rise, read := rises[port][c]
			if want == 0 || rise >= want {
				continue
			}
			expected := fmt.Sprintf("%s on %s rises by the %d that the workload caused", c, port, want)
			if read {
				problems = append(problems, check.Problemf(expected, "%s counted too few messages: %s, but the workload caused %d", port, c.FormatDelta(rise), want))
			} else {
				problems = append(problems, check.Problemf(expected, "the counter %s is missing on %s", c, port))
			}
		}
	}
	return problems
}
