package test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"rdmascope/internal/lab"
	"rdmascope/internal/lab/labtest"
)

// countCalls returns a function that says how often a kernel function has been called since.
func countCalls(t *testing.T, g *labtest.Machine, function string) func() int {
	t.Helper()
	const tracing = "cd /sys/kernel/tracing; "
	g.MustRun(t, fmt.Sprintf(tracing+"echo p:counted/%s %[1]s >> kprobe_events; echo 1 > events/counted/%[1]s/enable", function))
	t.Cleanup(func() {
		g.MustRun(t, fmt.Sprintf(tracing+"echo 0 > events/counted/%s/enable; echo -:counted/%[1]s >> kprobe_events; echo > trace", function))
	})
	return func() int {
		calls, err := strconv.Atoi(strings.TrimSpace(g.MustRun(t, fmt.Sprintf(tracing+`awk '$1 == "%s" { print $2 }' kprobe_profile`, function))))
		if err != nil {
			t.Fatal(err)
		}
		return calls
	}
}

func TestRepeatedLooksOnlyCountAnAdaptersObjects(t *testing.T) {
	t.Parallel()
	g := imitating(t, lab.MLX5)
	startHolder(t, g, "", "mlx5_0 qps 3")
	listings, portQueries, pkeyQueries := countCalls(t, g, "res_get_common_dumpit"), countCalls(t, g, "ib_query_port"), countCalls(t, g, "ib_query_pkey")
	g.MustRun(t, "rdmascope link")
	if got := portQueries(); got != 2 {
		t.Errorf("reading a port took %d queries, and docs/monitor-a-fleet.md says 2", got)
	}
	// In a mount namespace of its own, the kernel's symbols lack the fix for listings.
	const unfixed = `echo '0 T rdma_restrack_del' > symbols; unshare -m sh -c 'mount --bind symbols /proc/kallsyms && exec "$@"' - `
	before := pkeyQueries()
	watched := g.MustRun(t, unfixed+"rdmascope doctor --watch 1s "+patientDeadline)
	if got := pkeyQueries() - before; got != 1 {
		t.Errorf("six snapshots read the only P_Key %d times", got)
	}
	out := runEach(t, g, unfixed+"rdmascope serve --once 2>&1", unfixed+"rdmascope top --interval 100ms")
	if got := listings(); got != 0 {
		t.Errorf("repeated looks listed objects %d times", got)
	}
	wantText(t, watched, "connections", "--list-objects always")
	wantText(t, out[0], "use-after-free", `rdmascope_objects{device="mlx5_0",kind="qp"} 4`, `rdmascope_objects_counted_only{device="mlx5_0"} 1`)
	wantText(t, out[1], "all on mlx5_0", "counts only")
	wantText(t, g.MustRun(t, unfixed+"rdmascope top --interval 100ms --list-objects always"), "holder")
	if listings() == 0 {
		t.Error("the probe does not see listings")
	}
	fixed := g.Run(t, "grep -q rdma_restrack_begin_del /proc/kallsyms").Status == 0
	if frame := g.MustRun(t, "rdmascope top --interval 100ms"); strings.Contains(frame, "counts only") == fixed {
		t.Errorf("the kernel has the fix: %v; top shows:\n%s", fixed, frame)
	}
}

func TestMADEventsThatWouldSleepAreLeftOut(t *testing.T) {
	t.Parallel()
	g := imitating(t, lab.MLX5)
	// In a mount namespace of its own, one event gets the format that it has on an affected kernel.
	affected := func(command string) labtest.Result {
		return g.Run(t, `export format=/sys/kernel/tracing/events/ib_mad/ib_mad_ib_send_mad/format
			sed 's/u8 sl;/u16 pkey;/' $format > old-format
			unshare -m sh -c 'mount --bind old-format $format && exec "$@"' - `+command)
	}
	const why, showEnabled = "sleep under a spinlock", `rdmascope trace --no-probes -- sh -c 'cat /sys/kernel/tracing/instances/*/set_event'`
	if got := affected(showEnabled); got.Status != 0 || !strings.Contains(got.Stderr, why) || !strings.Contains(got.Stdout, "ib_cma:") || strings.Contains(got.Stdout, "ib_mad:") {
		t.Error(got)
	}
	if got := g.Run(t, showEnabled); strings.Contains(got.Stderr, why) || !strings.Contains(got.Stdout, "ib_mad:") {
		t.Error(got)
	}
	for command, status := range map[string]int{"rdmascope mad -- true": 2, "rdmascope check trace": 4} {
		if got := affected(command); got.Status != status || !strings.Contains(strings.Join(strings.Fields(got.Stdout+got.Stderr), " "), why) {
			t.Error(got)
		}
	}
}

func TestUnplugRefusesUnderUsersThatItCannotName(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, labtest.Linux612)
	const unplug = "rdmascope check unplug --disruptive --device rxe0"
	wantRefusal := func(script, why string) {
		t.Helper()
		if got := g.Run(t, script); got.Status != 4 || !strings.Contains(strings.Join(strings.Fields(got.Stdout), " "), why) {
			t.Error(got)
		}
	}
	wantRefusal("exec 7<>/dev/infiniband/umad0; "+unplug+" 7<&-", "holds umad0")
	startHolder(t, g, "", "rxe0 qps 1")
	wantRefusal("unshare --pid --fork --mount-proc "+unplug, "another PID namespace")
}

func TestNewerKernelsAnnounceDevicesAndGiveMaxima(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, labtest.Linux73)
	opened := countCalls(t, g, "ib_uverbs_open")
	if got := g.MustRun(t, "rdmascope res"); opened() != 0 || !strings.Contains(got, "qp 1/") {
		t.Errorf("the device was opened %d times for:\n%s", opened(), got)
	}
	// Limits come from surveys, and only an event can bring the next one forward.
	background(t, g, "exec rdmascope serve --interval 1h "+patientDeadline)
	awaitInGuest(t, g, scrapeInGuest, `rdmascope_objects_limit{device="rxe0"`)
	g.MustRun(t, "rdma dev set rxe0 name renamed")
	defer g.MustRun(t, "rdma dev set renamed name rxe0")
	awaitInGuest(t, g, scrapeInGuest, `rdmascope_objects_limit{device="renamed"`)
}
