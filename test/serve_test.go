package test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rdmascope/internal/lab/labtest"
	"rdmascope/internal/testneed"
)

func wantPromtoolClean(t *testing.T, page string) {
	t.Helper()
	cmd := exec.Command(testneed.Program(t, "promtool"), "check", "metrics")
	cmd.Stdin = strings.NewReader(page)
	if result := finish(t, cmd); result.Status != 0 {
		t.Error(result)
	}
}

func TestCompatEqualsNodeExporter(t *testing.T) {
	t.Parallel()
	for _, archive := range []string{"sysfs-gpud-h100.tar.gz", "sysfs-procfs.tar.gz"} {
		ours, theirs := bothExporters(t, archive, "--compat", "node-exporter")
		page := ours.scrape(t)
		got, want := seriesOf(page, "node_infiniband_"), seriesOf(theirs.scrape(t), "node_infiniband_")
		wantPromtoolClean(t, page)
		if len(want) == 0 || !maps.Equal(got, want) {
			t.Errorf("%s: got %v\nwant %v", archive, got, want)
		}
	}
}

// startPrometheus scrapes the guest's exporter, and evaluates the shipped alerts, every 2 s.
func startPrometheus(t *testing.T, g *labtest.Machine) {
	t.Helper()
	rules, err := os.ReadFile("../deploy/prometheus/alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"alerts.yml": string(rules), "prometheus.yml": `
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [alerts.yml]
scrape_configs: [{job_name: rdmascope, static_configs: [{targets: ["127.0.0.1:17471"]}]}]
`} {
		if err := os.WriteFile(filepath.Join(g.Dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	background(t, g, "exec prometheus --config.file=prometheus.yml --storage.tsdb.path=/tmp/tsdb --web.listen-address=127.0.0.1:9090")
}

func promQuery(query string) string {
	return "curl -sS http://127.0.0.1:9090/api/v1/query --data-urlencode 'query=" + query + "'"
}

// patientDeadline is above the seconds that a busy emulated guest needs to start the child that asks for a device's
// limits. With less, every survey takes that child for hung.
const patientDeadline = "--deadline 10s"

func TestPrometheusAlertsOnACutLinkAndABlockedRemoval(t *testing.T) {
	t.Parallel()
	g := labtest.FreshGuest(t, labtest.Linux612.Pair())
	background(t, g, "exec rdmascope serve --trace --interval 2s "+patientDeadline)
	background(t, g, "exec rdmascope lab on 2 -- rdmascope ping --listen -q")
	g.MustRun(t, "ip link add spare type veth peer name spare-peer; ip link set spare up; rdma link add held type rxe netdev spare")
	startHolder(t, g, "", "held qps 3")
	awaitInGuest(t, g, scrapeInGuest, `rdmascope_objects_limit{device="held",kind="qp"}`, `command="holder"} 3`)
	// Its start would slow down the first survey, which opens the devices, and the pause after a survey grows with its length.
	startPrometheus(t, g)
	g.MustRun(t, "rdma link delete held >/dev/null 2>&1 &") // no signal ends it

	awaitInGuest(t, g, "rdmascope ping -q 192.0.2.2 && echo connected", "connected")
	if refused := g.Run(t, "rdmascope ping 192.0.2.2:9"); refused.Status != 1 {
		t.Fatal(refused)
	}
	// The first pings may have been refused too, before the listener was up.
	eventually(t, "refused connection", func() (string, bool) {
		page := g.MustRun(t, scrapeInGuest)
		return page, sumOf(page, `rdmascope_connections_total{outcome="rejected",cause="no-listener"}`) >= 1
	})
	wantPromtoolClean(t, awaitInGuest(t, g, scrapeInGuest,
		`rdmascope_connections_total{outcome="established",cause="none"} 1`, `rdmascope_handshake_duration_seconds_count{device="rxe0"} 1`,
		`rdmascope_cm_sent_messages_total{device="rxe0",port="1",message="rtu"} 1`, `rdmascope_findings{id="removal-blocked",severity="error"} 1`))

	background(t, g, "exec rdmascope ping 192.0.2.2 --count 0 -i 100ms --ack-timeout 18")
	awaitInGuest(t, g, promQuery(`rdmascope_owned_objects{command="rdmascope",kind="qp",state="RTS"}`), "rxe0")
	const firing = `ALERTS{alertstate="firing"}`
	if alerts := g.MustRun(t, promQuery(firing)); strings.Contains(alerts, "RDMAPeerUnresponsive") {
		t.Errorf("before the cut: %s", alerts)
	}
	g.MustRun(t, "rdmascope lab link cut")
	awaitInGuest(t, g, promQuery(firing), "RDMARemovalBlocked", "RDMAPeerUnresponsive")
}

func TestAHangingDeviceCostsOnlyItsOwnSeries(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, labtest.Linux612)
	// The user and the capabilities are those of the shipped unit.
	const capabilities = "+dac_read_search,+sys_ptrace"
	background(t, g, "exec setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps "+capabilities+" --ambient-caps "+capabilities+
		" rdmascope serve --interval 1s "+patientDeadline)
	awaitInGuest(t, g, scrapeInGuest, `rdmascope_device_up{device="rxe0"} 1`, `rdmascope_objects_limit{device="rxe0"`, `rdmascope_root_causes{severity="error"} 0`)
	stall := startHolder(t, g, "", "rxe0 rtnl")
	awaitInGuest(t, g, scrapeInGuest, `rdmascope_device_up{device="rxe0"} 0`, `device="rxe0",how="hung"} 1`, `rdmascope_objects{device="rxe0",kind="qp"}`)
	stall.stop()
	awaitInGuest(t, g, scrapeInGuest, `rdmascope_device_up{device="rxe0"} 1`)
}

func TestServeRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--textfile x.txt": "end in .prom", "--textfile missing/x.prom": "no such file", "--web-config missing.yml": "no such file",
		"--listen 17471": "missing port", "--interval 0": "at least 100ms", "--ignore nonsense": "no finding or rule", "--from missing": "no such file",
	} {
		if result := onHost(t, "", strings.Fields("serve "+args)...); result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: %s", args, result)
		}
	}
}

func TestTextfileIsReadByNodeExporterAndRemovedAtExit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	peer := startExporter(t, testneed.Program(t, "prometheus-node-exporter"), "--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory="+dir)
	cmd := hostCommand(t, dir, "serve", "--textfile", "rdma.prom")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	eventually(t, "survey", func() (string, bool) {
		page := peer.scrape(t)
		return page, containsAll(page, []string{"rdmascope_survey_timestamp_seconds", "node_textfile_scrape_error 0"})
	})
	_ = cmd.Process.Signal(os.Interrupt)
	err := cmd.Wait()
	if left, _ := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("%v, and it left %v", err, left)
	}
}
