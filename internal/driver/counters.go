package driver

import (
	"slices"
	"strings"
	"sync"
)

// Meaning is what a counter counts, whatever its driver calls it.
type Meaning uint8

// The meanings.
const (
	BytesReceived Meaning = iota // the standard counters count 4-byte words instead
	BytesSent
	PacketsReceived
	PacketsSent

	NoReceivePosted    // a message arrived here, and no receive was posted for it
	RNRNAKReceived     // the peer had no receive posted
	RNRRetriesExceeded // the peer still had none after the last RNR retry
	AckTimeout         // a packet was sent again because no acknowledgement came
	RetriesExceeded    // none came after the last retry
	Loss               // packets were dropped, or arrived out of sequence
	Damage             // packets or symbols arrived damaged
	LinkFlap           // the link went down or was retrained

	PeerSilent // the adapter judged a peer unresponsive, and goes on trying
	FailedWork // a work request failed, for another reason than a flush or exhausted retries

	meanings = iota
)

// standardCounters are in the counters folder of any port: drivers/infiniband/core/sysfs.c.
var standardCounters = [meanings][]string{
	BytesReceived:   {"port_rcv_data"},
	BytesSent:       {"port_xmit_data"},
	PacketsReceived: {"port_rcv_packets"},
	PacketsSent:     {"port_xmit_packets"},
	Loss:            {"port_xmit_discards"},
	Damage: {
		"symbol_error", "port_rcv_errors", "port_rcv_remote_physical_errors", "local_link_integrity_errors",
		"excessive_buffer_overrun_errors",
	},
	LinkFlap: {"link_downed", "link_error_recovery"},
}

// extendedCounters are the 64-bit counters that some vendors' kernels have beside 32-bit standard ones.
var extendedCounters = [meanings][]string{
	BytesReceived:   {"port_rcv_data_64"},
	BytesSent:       {"port_xmit_data_64"},
	PacketsReceived: {"port_rcv_packets_64"},
	PacketsSent:     {"port_xmit_packets_64"},
}

// standardStatistics are the names that many netdev drivers take from struct rtnl_link_stats64.
var standardStatistics = [meanings][]string{Damage: {"rx_crc_errors"}}

var (
	counters = sync.OnceValue(func() [meanings][]string {
		return withDrivers(standardCounters, func(d *Driver) map[Meaning][]string { return d.Counters })
	})
	statistics = sync.OnceValue(func() [meanings][]string {
		return withDrivers(standardStatistics, func(d *Driver) map[Meaning][]string { return d.Statistics })
	})
)

func withDrivers(names [meanings][]string, of func(*Driver) map[Meaning][]string) [meanings][]string {
	for _, d := range All() {
		for meaning, own := range of(d) {
			for _, name := range own {
				if !slices.Contains(names[meaning], name) {
					names[meaning] = slices.Concat(names[meaning], []string{name})
				}
			}
		}
	}
	return names
}

// Counters names the port counters with any of these meanings: the standard ones, and those of every driver.
// A port can have several counters of the same traffic, so use TrafficCounters to add that up.
func Counters(wanted ...Meaning) []string { return pick(counters(), wanted) }

// Statistics is like Counters, for a netdev's statistics in ethtool -S.
func Statistics(wanted ...Meaning) []string { return pick(statistics(), wanted) }

func pick(table [meanings][]string, wanted []Meaning) (names []string) {
	for _, meaning := range wanted {
		names = append(names, table[meaning]...)
	}
	return names
}

// TrafficCounters names the counters that add up to a port's bytes or packets, given which counters it has. It
// prefers the 64-bit counters, then the standard ones, then a driver's. It gives nil if the port has none of them.
func TrafficCounters(meaning Meaning, has func(name string) bool) []string {
	for _, names := range [][]string{extendedCounters[meaning], standardCounters[meaning]} {
		if slices.ContainsFunc(names, has) {
			return names
		}
	}
	for _, d := range All() {
		if names := d.Counters[meaning]; slices.ContainsFunc(names, has) {
			return names
		}
	}
	return nil
}

// ErrorWords is a regular expression for the words in the names of counters that count something going wrong.
const ErrorWords = "err|discard|drop|downed|out_of_|duplicate|retrans|retry|nak|timeout|unresponsive|impaired"

// IsErrorCounter guesses from the name, because drivers have hundreds of counters. Counters that include flushes
// are not errors, since flushes follow every orderly disconnect.
func IsErrorCounter(name string) bool {
	name = strings.ToLower(name)
	if strings.Contains(name, "flush") || strings.HasSuffix(name, "cqe_error") || strings.Contains(name, "deferred") {
		return false
	}
	for word := range strings.SplitSeq(ErrorWords, "|") {
		if strings.Contains(name, word) {
			return true
		}
	}
	return false
}

// IsRetraining reports whether a LinkFlap counter counts recoveries after which the link stayed up.
func IsRetraining(name string) bool { return name == "link_error_recovery" }

// PauseUnit says what a netdev's statistic counts about flow control.
type PauseUnit uint8

// The units.
const (
	NotPause          PauseUnit = iota
	PauseFrames                 // pause or PFC frames
	PauseMicroseconds           // the time spent paused
	PauseOtherTime              // the time spent paused, in a unit that is not known
	PauseStorms                 // the times that the adapter itself detected a pause storm
)

// PauseUnitOf guesses from the name, because each driver has its own names for each priority.
func PauseUnitOf(statistic string) PauseUnit {
	has := func(word string) bool { return strings.Contains(statistic, word) }
	switch aboutPauses := has("pause") && !has("transition") || has("pfc") || has("xoff"); {
	case !aboutPauses:
		return NotPause
	case has("storm"):
		return PauseStorms
	case strings.HasSuffix(statistic, "pause_duration"):
		return PauseMicroseconds
	case has("duration"):
		return PauseOtherTime
	}
	return PauseFrames
}
