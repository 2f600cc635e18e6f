package logs

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/message"
	"rdmascope/internal/text"
)

// Findings gives a finding for each kind of error, under the ID of its likeliest cause, with the first error first.
// Flushes and disconnects are consequences of the first error. A library's tests for features give no finding, and
// neither does a nil summary.
func (s *Summary) Findings() []*finding.Finding {
	if s == nil {
		return nil
	}
	var findings []*finding.Finding
	for _, g := range s.Errors {
		if g.onlyProbes {
			continue
		}
		if i := slices.IndexFunc(findings, g.followsFrom); i >= 0 {
			consequence := g.finding(findings[i].ID, g.severity())
			consequence.Cause = findings[i]
			findings = append(findings, consequence)
		} else {
			findings = append(findings, g.errorFinding())
		}
	}
	var first *finding.Finding
	if i := slices.IndexFunc(findings, func(f *finding.Finding) bool { return f.Severity == finding.Error && f.Cause == nil }); i >= 0 {
		first = findings[i]
	}
	for _, g := range s.Aftermath {
		f := g.aftermathFinding()
		f.Cause = first
		findings = append(findings, f)
	}
	return finding.Rank(findings)
}

// followsFrom reports whether an earlier error explains the group: both have the same likeliest cause, or the group is a
// failed call that the earlier cause can lead to, as rdma_connect fails after a rejection.
func (g *Group) followsFrom(earlier *finding.Finding) bool {
	i := slices.IndexFunc(g.Causes, func(cause *finding.Finding) bool { return cause.ID == earlier.ID })
	return earlier.Cause == nil && (i == 0 || i > 0 && g.First.Code.Family == FailedCall)
}

// finding says what the log shows, without a cause.
func (g *Group) finding(id finding.ID, severity finding.Severity) *finding.Finding {
	e := g.First
	f := finding.New(id, severity, finding.Sentence(e.Code.String()+": "+e.Code.Meaning()))
	f.Suspected, f.Hosts, f.Devices = true, g.Hosts, g.Devices
	f.Evidence = []string{fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Text), g.Facts()}
	f.Subjects = slices.Concat(g.Devices, g.Peers)
	for _, peer := range g.Peers {
		if addr, err := netip.ParseAddr(peer); err == nil {
			f.Peers = append(f.Peers, netip.AddrPortFrom(addr.Unmap().WithZone(""), 0))
		}
	}
	return f
}

func (g *Group) errorFinding() *finding.Finding {
	if len(g.Causes) == 0 {
		if g.First.Code.Family == Completion {
			return g.finding(finding.TransportError, g.severity())
		}
		return g.finding(finding.Unknown, g.severity())
	}
	likeliest := g.Causes[0]
	f := g.finding(likeliest.ID, g.severity())
	f.Evidence = append(f.Evidence, likeliest.Evidence...)
	switch cause := finding.Clause(likeliest.Summary); {
	case len(g.Causes) > 1:
		f.Summary += fmt.Sprintf(" Likeliest of %d causes: %s.", len(g.Causes), cause)
	case cause != g.First.Code.Meaning():
		f.Summary += fmt.Sprintf(" Likely cause: %s.", cause)
	}
	f.Fix.Further = []string{fmt.Sprintf("To confirm it, run %q.", likeliest.Fix.Commands[0])}
	for _, other := range g.Causes[1:] {
		f.Alternatives = append(f.Alternatives, other.ID)
		f.Evidence = append(f.Evidence, other.Evidence...)
		f.Fix.Further = append(f.Fix.Further, fmt.Sprintf("Or %s. To confirm that, run %q.", finding.Clause(other.Summary), other.Fix.Commands[0]))
	}
	return f
}

// severity is lower for a change of address, which need not break anything.
func (g *Group) severity() finding.Severity {
	switch g.First.Code {
	case Code{Family: AsyncEvent, Number: asyncGIDChange}, Code{Family: CMEvent, Number: int(ib.EventAddrChange)}:
		return finding.Warning
	}
	return finding.Error
}

// isProbe reports whether a library logged a failed call at INFO or DEBUG level, as it does when it tests for a feature.
func (e Entry) isProbe() bool {
	return e.Code.Family == FailedCall && !strings.Contains(e.Text, "WARN") && !strings.Contains(e.Text, "ERROR") &&
		(strings.Contains(e.Text, " INFO ") || strings.Contains(e.Text, " DEBUG "))
}

// aftermathFinding is a warning only for storage that stalled: flushes and disconnects also end every healthy connection.
func (g *Group) aftermathFinding() *finding.Finding {
	switch g.First.Code.Subject {
	case string(message.NotResponding):
		return g.finding(finding.PeerUnresponsive, finding.Warning)
	case string(message.ErrorRecovery), string(message.QueueFailed):
		return g.finding(finding.ConnectionClosed, finding.Warning)
	}
	return g.finding(finding.ConnectionClosed, finding.Info)
}

// Facts says in one line how often the error was logged, and with which hosts, devices, peers and vendor errors.
func (g *Group) Facts() string {
	const shown = 4
	facts := []string{text.Count(g.Count, "time")}
	if g.First.Program != "" {
		facts[0] += ", first from " + g.First.Program
	}
	var vendorErrors []string
	for _, n := range g.VendorErrors {
		vendorErrors = append(vendorErrors, fmt.Sprintf("%d (0x%x)", n, n))
	}
	for _, list := range []struct {
		noun   string
		values []string
	}{{"host", g.Hosts}, {"device", g.Devices}, {"peer", g.Peers}, {"vendor error", vendorErrors}} {
		switch n := len(list.values); {
		case n > 0 && g.Truncated:
			facts = append(facts, fmt.Sprintf("at least %s (%s)", text.Count(n, list.noun), strings.Join(list.values[:min(n, shown)], ", ")))
		case n > shown:
			facts = append(facts, fmt.Sprintf("%s (%s)", text.Count(n, list.noun), text.Some(list.values, ", ", shown)))
		case n > 1:
			facts = append(facts, list.noun+"s "+strings.Join(list.values, ", "))
		case n == 1:
			facts = append(facts, list.noun+" "+list.values[0])
		}
	}
	return strings.Join(facts, "; ")
}
