package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rdmascope/internal/text"
)

// maxEvidence bounds the lines of one finding.
const maxEvidence = 12

// explain gives each observation its root cause, if that was found too: on its own host, or on its peer's.
func (e *exam) explain(observations []*observation) {
	type key struct {
		host *host
		id   ID
	}
	var candidates groups[key, *observation]
	for _, o := range observations {
		if o.severity > Info {
			candidates.add(key{o.host, o.id}, o)
		}
	}
	for _, o := range observations {
		remote := e.ownerOf(o.peer, o.host)
		for _, id := range o.rule.kind(o.id).causes {
			causes := filter(candidates.values[key{o.host, id}], o.agreesWith)
			if remote != nil && remote != o.host {
				causes = append(causes, filter(candidates.values[key{remote, id}], o.reaches)...)
			}
			if len(causes) > 0 {
				o.cause = causes[0]
				break
			}
		}
	}
	for _, o := range observations {
		for o.cause != nil && o.cause.cause != nil {
			o.cause = o.cause.cause
		}
	}
}

func (o *observation) agreesWith(cause *observation) bool {
	return (o.device == "" || cause.device == "" || o.device == cause.device) &&
		(!cause.peer.IsValid() || o.peer == cause.peer || !o.peer.IsValid() && o.device != "") &&
		(cause.pid == 0 || o.pid == cause.pid)
}

// reaches reports whether something on the peer's host is on the way to that peer.
func (o *observation) reaches(cause *observation) bool {
	if cause.peer.IsValid() && !slices.Contains(o.host.addresses(), cause.peer) {
		return false
	}
	return cause.device == "" || slices.ContainsFunc(cause.host.ports, func(p *port) bool {
		return p.device.Name == cause.device && slices.Contains(p.addresses(), o.peer)
	})
}

// merge makes one finding of the observations that are alike on a host, and then of the findings that read the same
// on several. Causes come first.
func merge(observations []*observation) []*Finding {
	findingOf := map[*observation]*Finding{}
	roots := mergeLevel(filter(observations, func(o *observation) bool { return o.cause == nil }), findingOf)
	return append(roots, mergeLevel(filter(observations, func(o *observation) bool { return o.cause != nil }), findingOf)...)
}

func mergeLevel(observations []*observation, findingOf map[*observation]*Finding) []*Finding {
	type likeness struct {
		host     *host
		id       ID
		severity Severity
		variant  string
		cause    *Finding
	}
	var alike groups[likeness, *observation]
	for _, o := range observations {
		alike.add(likeness{o.host, o.id, o.severity, o.variant, findingOf[o.cause]}, o)
	}
	var findings []*Finding
	same := map[likeness]*Finding{}
	for key, group := range alike.all {
		f := findingFrom(group)
		f.Cause = key.cause
		key.host, key.variant = nil, f.Summary+f.Fix.String()
		if twin := same[key]; twin != nil {
			twin.Hosts, f = append(twin.Hosts, f.Hosts...), twin
		} else {
			same[key], findings = f, append(findings, f)
		}
		for _, o := range group {
			findingOf[o] = f
		}
	}
	return findings
}

func findingFrom(group []*observation) *Finding {
	first := group[0]
	f := &Finding{ID: first.id, Rule: first.rule, Severity: first.severity, Summary: first.summary, Fix: Fix{Advice: first.fix.Advice}}
	if first.host != nil {
		f.Hosts = []string{first.host.name}
	}
	for _, o := range group {
		f.Subjects = append(f.Subjects, o.subject)
		f.Evidence = append(f.Evidence, o.evidence...)
		f.Fix.Commands = append(f.Fix.Commands, o.fix.Commands...)
	}
	f.Subjects, f.Evidence, f.Fix.Commands = distinct(f.Subjects), distinct(f.Evidence), distinct(f.Fix.Commands)
	if more := len(f.Subjects) - 1; more > 0 {
		f.Summary = fmt.Sprintf("%s; likewise %s.", strings.TrimSuffix(f.Summary, "."), text.Count(more, "more "+first.rule.kind(f.ID).noun))
	}
	f.Evidence = atMost(maxEvidence, f.Evidence)
	return f
}

func distinct(texts []string) []string {
	seen := make(map[string]bool, len(texts))
	return slices.DeleteFunc(texts, func(text string) bool {
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}

// order puts the gravest family first, and each cause before its consequences.
func order(findings []*Finding) []*Finding {
	worst := map[*Finding]Severity{}
	consequences := map[*Finding][]*Finding{}
	for _, f := range findings {
		root := cmp.Or(f.Cause, f)
		worst[root] = max(worst[root], f.Severity)
		consequences[f.Cause] = append(consequences[f.Cause], f)
	}
	roots := consequences[nil]
	slices.SortStableFunc(roots, func(a, b *Finding) int { return cmp.Compare(worst[b], worst[a]) })
	ordered := make([]*Finding, 0, len(findings))
	for _, root := range roots {
		ordered = append(append(ordered, root), consequences[root]...)
	}
	return ordered
}
