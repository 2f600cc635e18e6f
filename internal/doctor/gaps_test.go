package doctor

import (
	"slices"
	"testing"

	"rdmascope/internal/snapshot"
)

func TestOnlyGapsThatCouldChangeTheAnswerAreMajor(t *testing.T) {
	const absent, minor, major = "absent", "minor", "major"
	deny := func(s *site) {
		s.a.Sources = append(s.a.Sources, snapshot.Source{Name: snapshot.SourceProcess, Subject: "pid 700", Status: snapshot.Failed, Reason: "permission denied"})
	}
	for _, test := range []struct {
		name, what, want string
		edit             func(*site)
	}{
		{"processes that were read", "processes", absent, func(*site) {}},
		{"no process holds a device", "processes", absent, func(s *site) { s.a.Processes = nil }},
		{"a process that was hidden", "processes", major, deny},
		{"the same, with its rule ignored", "processes", minor, func(s *site) { deny(s); s.Ignore = []string{"device"} }},
		{"holders that were never listed", "processes", major, func(s *site) { s.a.Sources = s.a.Sources[:3] }},
		{"no sign of a leak", "objects that grow", minor, func(*site) {}},
		{"nearly out of QPs", "objects that grow", major, func(s *site) { s.a.Devices[0].Max = snapshot.Counts{snapshot.KindQP: 100} }},
		{"QPs that move", "work that does not complete", minor, func(s *site) { s.a.send(); s.b.send() }},
		{"a QP that stands still", "work that does not complete", major, func(*site) {}},
	} {
		s := newSite()
		test.edit(s)
		gaps, got := s.examine().NotExamined, absent
		if i := slices.IndexFunc(gaps, func(g Gap) bool { return g.What == test.what }); i >= 0 {
			got = map[bool]string{true: minor, false: major}[gaps[i].Minor]
		}
		if got != test.want {
			t.Errorf("%s: %q is %s, want %s", test.name, test.what, got, test.want)
		}
	}
}
