package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rdmascope/internal/lab/labtest"
	"rdmascope/internal/testneed"
)

// mixedOutcomes makes 6 connections over IPv4 and 2 over IPv6 while 3 find no listener.
const mixedOutcomes = `
start server rdmascope ping --listen -p 7401 --exit-after 8; ready server
rdmascope ping -q -p 7401 -P 3 --repeat 2 192.0.2.1 &
rdmascope ping -q -p 7401 -P 2 2001:db8::1 &
rdmascope ping -q -p 7402 -P 3 192.0.2.1
wait
`

type tracedConnection struct {
	Type, Server, Outcome string
	Inferred, IWARP       bool
}

func countOutcomes(connections []tracedConnection) map[string]int {
	counts := map[string]int{}
	for _, c := range connections {
		counts[fmt.Sprint(c.Server, " ", c.Outcome, " inferred=", c.Inferred, " iwarp=", c.IWARP)]++
	}
	return counts
}

func explained(t testing.TB, path string) []tracedConnection {
	var document struct{ Connections []tracedConnection }
	if result := inSamples(t, "", "explain", "--json", path); json.Unmarshal([]byte(result.Stdout), &document) != nil {
		t.Fatal(result)
	}
	return document.Connections
}

func TestTraceOfConcurrentOutcomes(t *testing.T) {
	t.Parallel()
	for _, spec := range []labtest.Spec{labtest.Linux61, labtest.Linux612, labtest.DebugSiw} {
		t.Run(spec.String(), func(t *testing.T) {
			t.Parallel()
			g := labtest.Guest(t, spec)
			const settings = "cat /sys/kernel/tracing/tracing_on /sys/kernel/tracing/set_event /sys/kernel/tracing/trace_clock; ls /sys/kernel/tracing/instances"
			before := g.MustRun(t, settings)
			result := g.Run(t, "rdmascope trace --json -o mixed.dat -- sh -c '"+scriptTools+mixedOutcomes+"exit 3'")
			var live []tracedConnection
			for line := range strings.Lines(result.Stdout) {
				var c tracedConnection
				if err := json.Unmarshal([]byte(line), &c); err != nil || c.Type != "connection" {
					t.Fatalf("line %q: %v", line, err)
				}
				live = append(live, c)
			}
			marks := fmt.Sprint(" inferred=false iwarp=", spec == labtest.DebugSiw)
			want := map[string]int{"192.0.2.1:7401 established" + marks: 6, "[2001:db8::1]:7401 established" + marks: 2, "192.0.2.1:7402 rejected" + marks: 3}
			totals := "11 connections: 8 established, 3 rejected"
			if spec == labtest.DebugSiw { // it refuses within the call, and no event says so
				delete(want, "192.0.2.1:7402 rejected"+marks)
				want["192.0.2.1:7402 incomplete inferred=false iwarp=false"], totals = 3, "11 connections: 8 established, 3 incomplete"
			}
			path := filepath.Join(g.Dir, "mixed.dat")
			if saved := countOutcomes(explained(t, path)); result.Status != 3 || !maps.Equal(countOutcomes(live), want) || !maps.Equal(saved, want) {
				t.Errorf("live %v, saved %v\n%s", countOutcomes(live), saved, result)
			}
			if after := g.MustRun(t, settings); after != before {
				t.Errorf("tracing settings were\n%s\nand are\n%s", before, after)
			}
			report, err := exec.Command(testneed.Program(t, "trace-cmd"), "report", "-i", path).Output()
			if got := inSamples(t, string(report), "explain", "-"); err != nil || got.Stderr != "" || !strings.Contains(got.Stdout, totals) {
				t.Errorf("by way of trace-cmd report: %v\n%s", err, got)
			}
		})
	}
}

func TestFlightRecorder(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, labtest.Linux612)
	g.MustRun(t, scriptTools+`
		start flight rdmascope trace -q --ring 64K -o flight.dat --duration 3m; trace=$!
		start server rdmascope ping --listen -p 7403 --exit-after 30; server=$!
		ready flight server
		rdmascope ping -q -p 7403 -P 2 --repeat 15 192.0.2.1
		wait $server
		test ! -e flight.dat
		kill -USR1 $trace; await "[ -s flight.dat ]"; mv flight.dat asked.dat
		if rdmascope ping -q -p 7404 192.0.2.1; then exit 1; fi
		wait $trace`)
	asked, failed := explained(t, filepath.Join(g.Dir, "asked.dat")), explained(t, filepath.Join(g.Dir, "flight.dat"))
	if len(asked) < 5 || len(asked) >= 30 || len(failed) < 5 || len(failed) >= 30 || failed[len(failed)-1].Outcome != "rejected" {
		t.Errorf("on the signal: %v\nat the failure: %v", countOutcomes(asked), countOutcomes(failed))
	}
}

func TestTraceLeavesNoInstance(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, labtest.Linux612)
	out := g.MustRun(t, scriptTools+`
		for signal in TERM KILL; do
			start trace rdmascope trace; ready trace
			kill -$signal $!; wait $! || true
			echo "$signal $(instances | wc -l)"
		done
		rdmascope trace --events --verbs -- sh -c 'for i in 1 2; do rping -c -a 192.0.2.1 -p 7404; sleep 0.2; done' 2>/dev/null | head -1 | wc -l
		echo "next $(instances | wc -l)"`)
	if out != "TERM 0\nKILL 1\n1\nnext 0\n" {
		t.Error(out)
	}
}

func TestTraceCountsLostEvents(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, labtest.Linux612)
	// The command stops its own tracer, so that the small buffer overflows.
	result := g.Run(t, `rdmascope trace -q --buffer 8K -o lossy.dat -- sh -c 'kill -STOP $PPID; rdmascope ping -q -p 7404 -P 40 192.0.2.1; kill -CONT $PPID' >/dev/null`)
	var lost int
	_, totals, _ := strings.Cut(result.Stderr, "recorded, ")
	if _, err := fmt.Sscan(totals, &lost); err != nil || lost == 0 {
		t.Fatal(result)
	}
	if saved := inSamples(t, "", "explain", filepath.Join(g.Dir, "lossy.dat")); !strings.Contains(saved.Stderr, fmt.Sprintf(" %d events lost", lost)) {
		t.Errorf("%d were lost; the file: %s", lost, saved)
	}
}

func TestLiveMADsAndFilters(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, labtest.Linux612)
	const refused = "rping -c -a 192.0.2.1 -p"
	if out := g.Run(t, "rdmascope mad -- "+refused+" 7404").Stdout; !strings.Contains(out, "CM Send REQ") || !strings.Contains(out, "rejected\n") {
		t.Error(out)
	}
	// The shell's pid becomes that of the second client.
	out := g.Run(t, `sh -c '`+scriptTools+`rdmascope trace --pid $$ --device rxe0 --address 192.0.2.0/24 --failed --duration 30s --ring 1M -o /tmp/one.dat 2>/tmp/filter.log &
		ready filter; `+refused+` 7404; exec `+refused+` 7405' | cat; rm /tmp/filter.log /tmp/one.dat`).Stdout
	if strings.Contains(out, ":7404") || !strings.Contains(out, ":7405  rejected") {
		t.Error(out)
	}
}
