package doctor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Severity says how sure it is that something does harm.
type Severity uint8

// The severities.
const (
	// Info is worth knowing, and may be so on a healthy host.
	Info Severity = iota
	// Warning is likely to do harm.
	Warning
	// Error is failing now, or will as soon as it is used.
	Error
)

var severityNames = [...]string{Info: "info", Warning: "warning", Error: "error"}

func (s Severity) String() string { return severityNames[s] }

// MarshalText gives the name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// ID names a kind of finding. IDs never change: scripts and alerts rely on them.
type ID string

// Finding is one thing that is wrong, or many that are alike.
type Finding struct {
	ID       ID
	Rule     *Rule
	Severity Severity
	// Summary is one sentence.
	Summary  string
	Evidence []string
	Fix      Fix
	// Hosts is empty for a difference between hosts.
	Hosts []string
	// Subjects names the ports, processes or peers that it stands for.
	Subjects []string
	// Cause is the finding that explains this one, and is itself explained by none.
	Cause *Finding
}

// Fix is what to do. Commands are for root's shell, complete and quoted; there are none where a person must decide.
type Fix struct {
	Advice   string
	Commands []string
}

func (f Fix) String() string {
	if len(f.Commands) == 0 {
		return f.Advice
	}
	return f.Advice + " Run: " + strings.Join(f.Commands, "; ")
}

// Gap is something that could not be examined.
type Gap struct {
	What, Why string
	// Subjects names the devices, ports or processes, where it is not so for all.
	Subjects []string
	Hosts    []string
}

// HostSummary says what was examined of one host.
type HostSummary struct {
	Name, Kernel string
	// Time is zero for a saved sysfs tree.
	Time                      time.Time
	Snapshots, Devices, Ports int
	// Window is the time over which counters were watched.
	Window time.Duration
}

// Report is the result of an examination.
type Report struct {
	Hosts []HostSummary
	// Findings holds the gravest root cause first, each followed by its consequences.
	Findings []*Finding
	// Ignored counts the findings that Options.Ignore took out.
	Ignored     int
	NotExamined []Gap
	// Connections is filled in where there are several hosts.
	Connections []Connection
}

// Count counts the findings of a severity, consequences included.
func (r *Report) Count(severity Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// Connection is a connection between two of the hosts.
type Connection struct {
	// B has only its host and address if that host does not have the connection.
	A, B   End
	Paired bool
}

// End is one end of a connection. One that was set up without rdma_cm has no address.
type End struct {
	Host, Device string
	Address      netip.AddrPort
	QPN          uint32
	State, Owner string
}

func (e End) String() string {
	text := e.Host
	if e.Address.IsValid() {
		text += " " + e.Address.String()
	}
	if e.QPN != 0 {
		text += fmt.Sprintf(" (%s QP %d %s, %s)", e.Device, e.QPN, e.State, e.Owner)
	}
	return text
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
