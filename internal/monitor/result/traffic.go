package result

import (
	"slices"

	"rdmascope/internal/driver"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// Traffic is what a port has carried, whatever its driver calls the counters.
type Traffic struct {
	ReceivedBytes, SentBytes, ReceivedPackets, SentPackets opt.Value[uint64]
}

// TrafficOf finds the traffic among a port's counters.
func TrafficOf(counters snapshot.Counters) Traffic {
	return Traffic{
		ReceivedBytes: total(counters, driver.BytesReceived), SentBytes: total(counters, driver.BytesSent),
		ReceivedPackets: total(counters, driver.PacketsReceived), SentPackets: total(counters, driver.PacketsSent),
	}
}

// total is absent if one of the counters cannot be read just now. Using another in its place would look like a jump.
func total(counters snapshot.Counters, meaning driver.Meaning) opt.Value[uint64] {
	index := func(name string) int {
		return slices.IndexFunc(counters, func(c snapshot.Counter) bool { return c.Name == name })
	}
	var sum opt.Value[uint64]
	for _, name := range driver.TrafficCounters(meaning, func(name string) bool { return index(name) >= 0 }) {
		i := index(name)
		if i < 0 {
			continue
		}
		value, ok := counters[i].Scaled().Get()
		if !ok {
			return opt.Value[uint64]{}
		}
		sum = opt.Of(sum.V + value)
	}
	return sum
}

// CountsErrors reports whether a counter counts something going wrong.
func CountsErrors(c snapshot.Counter) bool {
	return c.Group == snapshot.CMTxRetries || driver.IsErrorCounter(c.Name)
}
