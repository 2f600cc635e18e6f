// Package baseline is the check that saves a host's state in files, and finds what has gone since an earlier run did.
package baseline

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/check"
	"rdmascope/internal/check/shared/cmcount"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

// The files, and the version of their format.
const (
	envFile      = "env.txt"
	eventsFile   = "trace_events.list"
	countersFile = "cm_counters.before"
	logFile      = "dmesg.rdma.tail"

	formatVersion = 1
	tailLines     = 400
)

// traceSystems are those of the RDMA core. Consumers' are left out, as they come and go with their modules.
var traceSystems = []string{"ib_cma", "ib_mad", "ib_umad", "rdma_cma", "rdma_core"}

var logWords = []string{"ib_cm", "infiniband", "rdma", "roce", "mlx", "hns_roce", "irdma", "siw", "rxe"}

// Baseline is a host's state. Load fills in only Events and Counters.
type Baseline struct {
	Time             time.Time
	Kernel, Hostname string
	// Drivers are those of the devices present.
	Drivers []string
	// Events are SYSTEM:EVENT.
	Events   []string
	Counters []check.PortCounters
	Log      []snapshot.LogRecord
}

// Files gives the content of each file.
func (b *Baseline) Files() map[string][]byte {
	words := slices.Clone(logWords)
	for _, driver := range b.Drivers {
		if word := regexp.QuoteMeta(driver); word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	var events, log []byte
	for _, name := range b.Events {
		events = fmt.Appendln(events, name)
	}
	for _, record := range b.Log[max(0, len(b.Log)-tailLines):] {
		if mentions(record.Text, slices.Concat(logWords, b.Drivers)) {
			log = fmt.Appendln(log, record)
		}
	}
	env := fmt.Appendf(nil, "timestamp=%s\nkernel=%s\nhostname=%s\ndmesg_lines=%d\ndmesg_pattern=%s\nformat=%d\n",
		b.Time.UTC().Format(time.RFC3339), b.Kernel, text.Printable(b.Hostname), tailLines, strings.Join(words, "|"), formatVersion)
	return map[string][]byte{envFile: env, eventsFile: events, countersFile: cmcount.Format(b.Counters), logFile: log}
}

// mentions reports whether text holds one of the words, in any case. "process" and "processor" do not count as "roce".
func mentions(text string, words []string) bool {
	text = strings.ReplaceAll(strings.ToLower(text), "proce", " ")
	return slices.ContainsFunc(words, func(word string) bool { return word != "" && strings.Contains(text, strings.ToLower(word)) })
}

// lacksEvents lists the events of other that b does not have.
func (b *Baseline) lacksEvents(other *Baseline) []string {
	return slices.DeleteFunc(slices.Clone(other.Events), func(name string) bool { return slices.Contains(b.Events, name) })
}

// lacksCounters lists the counters of a reading that b does not have. It goes by port, so a counter that has only moved
// to another folder is not missing.
func (b *Baseline) lacksCounters(reading check.PortCounters) (missing []string) {
	present := cmcount.OfPort(b.Counters, reading.Port)
	for _, c := range reading.Counters {
		if _, ok := present.Get(c.Group, c.Name); !ok {
			missing = append(missing, c.Group+"."+c.Name)
		}
	}
	return missing
}
