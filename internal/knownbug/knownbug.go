// Package knownbug is the one list of the bugs that Linux has today, and that the checks run into.
//
// A run reports a failure that matches a bug's signature as expected. A signature must be narrow enough to hide no other
// bug, so give each bug a small scenario of its own. docs/kernel-bugs.md is generated from this list, by
// "go test ./internal/knownbug -update".
package knownbug

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ID names a bug in reports, such as "siw-umem-leak".
type ID string

// Bug is a bug of Linux itself.
type Bug struct {
	ID ID
	// Title is a short sentence without a full stop. Cause is Markdown for the code's maintainer: which function does
	// what wrong, and what follows from it.
	Title, Cause string

	// SeenOn names the kernels on which it happened in the lab.
	SeenOn string
	// InLatest says whether the newest kernel has it.
	InLatest Presence
	// Since and FixedIn bound the series in which it is expected. Outside them, it is a regression like any other.
	Since, FixedIn Series
	// Driver is driver.RXE or driver.SIW if only that driver has it, or shows it.
	Driver string

	// Where is the CHECK/SCENARIO, or the check, that shows it.
	Where string
	// AlsoIn has further scenarios that run into it, or checks during which its leak can come.
	AlsoIn []string
	// Failure, Report and Leak are its signature, as regular expressions; set those by which it shows. Failure matches
	// the failure of Where, and Leak the stack of memory that was lost during that check, or what host-state found.
	// Report matches the kernel's report with its stack, wherever that comes, so it must name the function.
	Failure, Report, Leak string
	// Racy is set if it shows only sometimes, so that a pass does not suggest a fix.
	Racy bool
	// Spared is set if it would kill the guest or spoil later checks. Its scenario then runs only with --known-bugs.
	Spared bool
	// Cases narrows what is spared to the rows with these names, in any scenario. The other rows then still run, as they
	// would not after an expected failure.
	Cases []string
	// Command shows it, if that takes more than running Where.
	Command string
}

// Presence says whether a kernel has a bug.
type Presence string

// The presences.
const (
	Seen     Presence = "yes"
	InSource Presence = "in the source"
	Fixed    Presence = "no"
	NotKnown Presence = "not known"
)

// Series is a kernel's major and minor version. The zero value is no bound.
type Series struct{ Major, Minor int }

// SeriesOf reads the start of a kernel's release, such as 6.12.9-amd64.
func SeriesOf(release string) (s Series) {
	_, _ = fmt.Sscanf(release, "%d.%d", &s.Major, &s.Minor) // a release always starts so
	return s
}

func (s Series) String() string { return fmt.Sprintf("%d.%d", s.Major, s.Minor) }

func (s Series) before(other Series) bool {
	return cmp.Or(cmp.Compare(s.Major, other.Major), cmp.Compare(s.Minor, other.Minor)) < 0
}

// List is some bugs.
type List []Bug

// All lists every bug.
func All() List {
	return slices.Concat(
		errorPathBugs(),
		cmBugs(),
		verbsBugs(),
		wireBugs(),
		adminBugs(),
		infinibandBugs(),
		storageBugs(),
		walkBugs(),
		olderBugs(),
	)
}

// In returns the bugs that a kernel is expected to have. It goes by the version, since no probe can tell an old bug
// from its return.
func (l List) In(release string) List {
	series := SeriesOf(release)
	return slices.DeleteFunc(slices.Clone(l), func(b Bug) bool {
		return series.before(b.Since) || b.FixedIn != Series{} && !series.before(b.FixedIn)
	})
}

// SparedOn returns the bugs that a scenario on that driver must keep away from. On an adapter, whose driver is "", that is
// all of them: a bug that only one soft driver shows may still lie in the core.
func (l List) SparedOn(driver string) List {
	return slices.DeleteFunc(slices.Clone(l), func(b Bug) bool { return !b.Spared || driver != "" && !b.Affects(driver) })
}

// With returns the bugs that have one of the ids.
func (l List) With(ids ...ID) List {
	return slices.DeleteFunc(slices.Clone(l), func(b Bug) bool { return !slices.Contains(ids, b.ID) })
}

// IDs returns the bugs' ids.
func (l List) IDs() (ids []ID) {
	for _, b := range l {
		ids = append(ids, b.ID)
	}
	return ids
}

// Cases returns the names of the bugs' rows.
func (l List) Cases() (names []string) {
	for _, b := range l {
		names = append(names, b.Cases...)
	}
	return names
}

// Affects reports whether a driver has the bug.
func (b Bug) Affects(driver string) bool { return b.Driver == "" || b.Driver == driver }

// ShowsIn reports whether a CHECK/SCENARIO or a check runs into the bug.
func (b Bug) ShowsIn(where string) bool { return b.Where == where || slices.Contains(b.AlsoIn, where) }

// Check is the check that shows it.
func (b Bug) Check() string {
	check, _, _ := strings.Cut(b.Where, "/")
	return check
}

// Symptom is a way in which a run went wrong. One of Failure, Report and Leak is set.
type Symptom struct {
	// Where is the CHECK/SCENARIO or the check during which it came, and Driver that of the device. A Report needs neither.
	Where, Driver         string
	Failure, Report, Leak string
}

// Match returns the bug that has this symptom.
func (l List) Match(s Symptom) (Bug, bool) {
	for _, b := range l {
		leaks := (b.Check() == s.Where || b.ShowsIn(s.Where)) && matches(b.Leak, s.Leak)
		fails := b.ShowsIn(s.Where) && matches(b.Failure, s.Failure)
		if matches(b.Report, s.Report) || b.Affects(s.Driver) && (leaks || fails) {
			return b, true
		}
	}
	return Bug{}, false
}

// matches lets a dot match a line break, since a report has many lines.
func matches(pattern, text string) bool {
	return pattern != "" && text != "" && regexp.MustCompile("(?s)"+pattern).MatchString(text)
}

// ShowCommand returns the one command that shows the bug.
func (b Bug) ShowCommand() string {
	if b.Command != "" {
		return b.Command
	}
	kernel := "debug"
	if b.FixedIn != (Series{}) && !(Series{6, 12}).before(b.FixedIn) || (Series{6, 12}).before(b.Since) {
		kernel, _, _ = strings.Cut(b.SeenOn, ",")
		kernel = SeriesOf(kernel).String()
	}
	command := fmt.Sprintf("rdmascope lab check %s --known-bugs --kernel %s", b.Where, kernel)
	if b.Driver != "" {
		command += " --device " + b.Driver
	}
	if b.Leak != "" {
		command += " --append kmemleak=on"
	}
	return command
}
