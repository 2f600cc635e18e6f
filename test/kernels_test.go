package test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/lab/labtest"
	"rdmascope/internal/snapshot"
)

// outerKernel is the oldest or the newest kernel that is tested, with what it is known to have. The tests require
// each feature where it is listed, so that a probe which stops finding it cannot pass as a skip.
type outerKernel struct {
	spec                 labtest.Spec
	listsContextsAndSRQs bool
	rxeDetaches          bool
}

func TestOldestAndNewestKernels(t *testing.T) {
	t.Parallel()
	for _, k := range []outerKernel{
		{spec: labtest.Linux510},
		{spec: labtest.Linux73, listsContextsAndSRQs: true, rxeDetaches: true},
	} {
		t.Run(k.spec.String(), func(t *testing.T) {
			t.Parallel()
			g := labtest.FreshGuest(t, k.spec.Pair())
			if release := g.MustRun(t, "uname -r"); !strings.HasPrefix(release, k.spec.Kernel+".") {
				t.Fatalf("booted %s", release)
			}
			t.Run("objects", func(t *testing.T) { k.testObjects(t, g) })
			t.Run("connections", func(t *testing.T) { k.testConnections(t, g) })
			t.Run("checks", func(t *testing.T) { k.testChecks(t, g) })
		})
	}
}

func (k outerKernel) testObjects(t *testing.T, g *labtest.Machine) {
	if d := diagnose(t, g.Run(t, "rdmascope doctor --json")); len(d.troubles()) > 0 {
		t.Errorf("doctor: %+v", d.Findings)
	}
	h := startHolder(t, g, "", "rxe0 all")
	wanted := map[string][]string{
		"dev":                               {"rxe0 ca roce"},
		"link":                              {"rxe0/1 ACTIVE"},
		"stat":                              {"sent_pkts", "cm_tx_msgs"},
		"res qp":                            {"GSI", "RTS", "holder"},
		"res cm_id":                         {"LISTEN", "CONNECT"},
		"res tree":                          {"holder", h.pid},
		"top --once":                        {"rxe0/1", "holder"},
		"serve --once":                      {`device="rxe0"`, "holder"},
		"dump --gap 0.1 --queues -o at.tgz": {" 0 failed"},
	}
	questions := slices.Sorted(maps.Keys(wanted))
	var commands []string
	for _, question := range questions {
		commands = append(commands, "rdmascope "+question+" 2>&1")
	}
	for i, answer := range runEach(t, g, commands...) {
		wantLines(t, answer, wanted[questions[i]]...)
		if strings.Contains(answer, "invalid argument") {
			t.Errorf("%s: %s", questions[i], answer)
		}
	}
	want := snapshot.Absent
	if k.listsContextsAndSRQs {
		want = snapshot.Collected
	}
	s := openDump(t, g, "at.tgz")
	for _, name := range []snapshot.SourceName{"objects-ctx", "objects-srq"} {
		if !slices.ContainsFunc(s.Sources, func(source snapshot.Source) bool { return source.Name == name && source.Status == want }) {
			t.Errorf("%s is not %v: %+v", name, want, s.Sources)
		}
	}
	if len(s.Latest().Queues) == 0 {
		t.Errorf("the dump has no queues: %+v", s.Sources)
	}
}

func (outerKernel) testConnections(t *testing.T, g *labtest.Machine) {
	out := g.MustRun(t, scriptTools+`
		start watch sh -c 'exec rdmascope timeouts --watch --json >watch.json'; watch=$!
		start server rdmascope ping --listen -p 7451 --exit-after 1; server=$!
		ready watch server
		rdmascope ping -q -p 7451 --count 0 -i 1s --ack-timeout 15 --retry-count 3 192.0.2.1 >/dev/null & client=$!
		await '[ $(wc -l <watch.json) -ge 2 ]'
		rdmascope timeouts --json
		kill $client $watch; wait $client $server $watch`)
	wantSettings(t, "the listing", decodeAs[struct{ Connections []observedQP }](t, out).Connections, pingClientQP, pingServerQP)
	wantText(t, out, `"ack_timeout": "observed"`)
	var watched []observedQP
	for line := range strings.Lines(g.MustRun(t, "cat watch.json")) {
		watched = append(watched, decodeAs[observedQP](t, line))
	}
	wantSettings(t, "the watch", watched, pingClientQP, pingServerQP)

	traced := g.Run(t, "rdmascope trace -o mixed.dat -- sh -c '"+scriptTools+mixedOutcomes+"'")
	wantText(t, traced.Stdout+traced.Stderr, "11 connections: 8 established, 3 rejected")
}

func (k outerKernel) testChecks(t *testing.T, g *labtest.Machine) {
	// 5.10's ib_mad events are not safe on an adapter. On rxe they are, so the checks that need them must not skip.
	// The default checks end with the removal of the device, so NFS goes first.
	runCheck(t, g, "nfs-failover").wantStatus(t, 0).want(t, "nfs-failover", "pass")
	run := runCheck(t, g, "").wantStatus(t, 0)
	hasFailslab := labtest.Kernel(t, k.spec).Config["FAILSLAB"] == "y"
	for _, c := range run.Checks {
		if c.Status != "pass" && (c.Name != "faults" || hasFailslab) {
			t.Errorf("%s %s: %s", c.Status, c.Name, c.Summary)
		}
	}
	run.want(t, "loss", "pass")
	if unplugs := run.want(t, "unplug", "pass").Unplugs; len(unplugs) != 1 || unplugs[0].Detaches != k.rxeDetaches {
		t.Errorf("got %+v", unplugs)
	}
}
