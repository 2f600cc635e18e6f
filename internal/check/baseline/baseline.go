// Package baseline writes and reads the files in which the baseline check saves a host's state.
package baseline

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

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
	rootKey       = "counter_root"
	tailLines     = 400
)

// TraceSystems are those of the RDMA core. Consumers' are left out, as they come and go with their modules.
var TraceSystems = []string{"ib_cma", "ib_mad", "ib_umad", "rdma_cma", "rdma_core"}

var logWords = []string{"ib_cm", "infiniband", "rdma", "roce", "mlx", "hns_roce", "irdma", "siw", "rxe"}

// Baseline is a host's state. Load fills in only Events and Counters.
type Baseline struct {
	Time             time.Time
	Kernel, Hostname string
	// Drivers are those of the devices present.
	Drivers []string
	// Events are SYSTEM:EVENT.
	Events   []string
	Counters []PortCounters
	Log      []snapshot.LogRecord
}

// PortCounters is one reading of a port's CM counters.
type PortCounters struct {
	// Port is DEV/PORT.
	Port     string
	Root     string
	Counters snapshot.Counters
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
		if names(record.Text, slices.Concat(logWords, b.Drivers)) {
			log = fmt.Appendln(log, record)
		}
	}
	env := fmt.Appendf(nil, "timestamp=%s\nkernel=%s\nhostname=%s\ndmesg_lines=%d\ndmesg_pattern=%s\nformat=%d\n",
		b.Time.UTC().Format(time.RFC3339), b.Kernel, text.Printable(b.Hostname), tailLines, strings.Join(words, "|"), formatVersion)
	return map[string][]byte{envFile: env, eventsFile: events, countersFile: FormatCounters(b.Counters), logFile: log}
}

// names ignores case. "process" and "processor" do not name RoCE.
func names(text string, words []string) bool {
	text = strings.ReplaceAll(strings.ToLower(text), "proce", " ")
	return slices.ContainsFunc(words, func(word string) bool { return word != "" && strings.Contains(text, strings.ToLower(word)) })
}

// FormatCounters leaves out a counter that could not be read.
func FormatCounters(ports []PortCounters) (text []byte) {
	for _, port := range ports {
		text = fmt.Appendf(text, "%s=%s\n", rootKey, port.Root)
		for _, c := range port.Counters {
			if c.Value.OK {
				text = fmt.Appendf(text, "%s.%s=%d\n", c.Group, c.Name, c.Value.V)
			}
		}
	}
	return text
}

// EventsGone lists the events that now lacks.
func (b *Baseline) EventsGone(now *Baseline) []string {
	return slices.DeleteFunc(slices.Clone(b.Events), func(name string) bool { return slices.Contains(now.Events, name) })
}

// Gone is the counters that a port has lost.
type Gone struct {
	Port     string
	Counters []string
}

// CountersGone goes by port, so that counters which have only moved to another folder are not gone.
func (b *Baseline) CountersGone(now *Baseline) (gone []Gone) {
	for _, old := range b.Counters {
		var present snapshot.Counters
		if i := slices.IndexFunc(now.Counters, func(p PortCounters) bool { return p.Port == old.Port }); i >= 0 {
			present = now.Counters[i].Counters
		}
		var lost []string
		for _, c := range old.Counters {
			if _, ok := present.Get(c.Group, c.Name); !ok {
				lost = append(lost, c.Group+"."+c.Name)
			}
		}
		if len(lost) > 0 {
			gone = append(gone, Gone{old.Port, lost})
		}
	}
	return gone
}
