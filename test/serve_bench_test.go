package test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/exporter"
	"rdmascope/internal/lab"
	"rdmascope/internal/lab/labtest"
)

func middleOf(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// cpuTime is what a process's threads have used.
func cpuTime(b *testing.B, pid int) time.Duration {
	b.Helper()
	const schedulerClock = 2 // CPUCLOCK_SCHED, as clock_getcpuclockid(3) chooses
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
		b.Fatal(err)
	}
	return time.Duration(used.Nano())
}

// BenchmarkScrapeH100 spaces the scrapes so that each of ours reads the whole tree, as each of the peer's does.
func BenchmarkScrapeH100(b *testing.B) {
	const scrapes = 21
	ours, theirs := bothExporters(b, "sysfs-gpud-h100.tar.gz", "--interval", "1h")
	prefixes := map[hostExporter]string{ours: "rdmascope_port_", theirs: "node_infiniband_"}
	waits, series := map[hostExporter][]float64{}, map[hostExporter]float64{}
	time.Sleep(exporter.Freshness) // for the survey to end
	before := map[hostExporter]time.Duration{ours: cpuTime(b, ours.pid), theirs: cpuTime(b, theirs.pid)}
	for range scrapes {
		for _, e := range []hostExporter{ours, theirs} {
			time.Sleep(exporter.Freshness/2 + 10*time.Millisecond)
			started := time.Now()
			page := e.scrape(b)
			took := time.Since(started)
			series[e] = float64(len(seriesOf(page, prefixes[e])))
			waits[e] = append(waits[e], float64(took.Microseconds())/series[e])
		}
	}
	cpu := func(e hostExporter) float64 {
		return float64((cpuTime(b, e.pid) - before[e]).Microseconds()) / scrapes / series[e]
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cpu(ours)/cpu(theirs), "cpu-ratio")
	b.ReportMetric(middleOf(waits[ours])/middleOf(waits[theirs]), "wait-ratio")
	b.ReportMetric(cpu(ours), "cpu-µs/series")
	b.ReportMetric(cpu(theirs), "peer-cpu-µs/series")
	b.ReportMetric(series[ours], "series")
	b.ReportMetric(series[theirs], "peer-series")
}

func BenchmarkServe(b *testing.B) {
	g := labtest.FreshGuest(b, labtest.Spec{Kernel: "6.12", Driver: lab.RXE, MemoryMiB: 4096})
	b.Run("churn", func(b *testing.B) { measureChurn(b, g) })
	b.Run("100000-QPs", func(b *testing.B) { measureScrapesOfAFullDevice(b, g) })
}

// measureChurn compares the exporter's resident memory in the last two minutes with that in the third and fourth.
func measureChurn(b *testing.B, g *labtest.Machine) {
	const removals, scrapesEach, scrapeEvery = 20, 3, 10 * time.Second
	background(b, g, "echo $$ >/tmp/serve.pid; exec rdmascope serve --trace --interval 5s")
	awaitInGuest(b, g, scrapeInGuest, "rdmascope_survey_age_seconds")
	listen(b, g)
	background(b, g, "rdmascope ping 192.0.2.1 --repeat 0 -q -i 300ms & rdmascope ping 192.0.2.1:9 --repeat 0 -q -i 1s")
	var mebibytes []float64
	var page string
	ticks := time.Tick(scrapeEvery)
	for i := range removals {
		g.MustRun(b, fmt.Sprintf("ip link add spare%d type veth peer name peer%[1]d; ip link set spare%[1]d up; rdma link add churn%[1]d type rxe netdev spare%[1]d", i))
		for range scrapesEach {
			<-ticks
			page = g.MustRun(b, scrapeInGuest+`; awk '/VmRSS/ { print "resident", $2 }' /proc/$(cat /tmp/serve.pid)/status`)
			mebibytes = append(mebibytes, sumOf(page, "resident")/1024)
		}
		wantText(b, page, fmt.Sprintf(`rdmascope_device_up{device="churn%d"} 1`, i))
		if len(seriesOf(page, "rdmascope_device_up")) != 2 {
			b.Fatalf("a removed device is still there:\n%s", page)
		}
		g.MustRun(b, fmt.Sprintf("rdma link delete churn%d; ip link delete spare%[1]d", i))
	}
	b.Logf("MiB every %v: %.1f", scrapeEvery, mebibytes)
	fifth := len(mebibytes) / 5
	early, late := middleOf(mebibytes[fifth:2*fifth]), middleOf(mebibytes[4*fifth:])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(late/early, "late/early")
	b.ReportMetric(early, "early-MiB")
	b.ReportMetric(late, "late-MiB")
	b.ReportMetric(sumOf(page, "rdmascope_connections_total"), "connections")
}

// measureScrapesOfAFullDevice scrapes from the start of the first survey until after its end.
func measureScrapesOfAFullDevice(b *testing.B, g *labtest.Machine) {
	g.MustRun(b, "echo 1000000 >/proc/sys/vm/max_map_count")
	startHolder(b, g, "", "rxe0 qps 100000")
	background(b, g, "exec rdmascope serve")
	awaitInGuest(b, g, "curl -sS http://127.0.0.1:17471/healthz", "ok")
	var seconds []float64
	var page string
	for after := 0; after < 5; time.Sleep(exporter.Freshness) {
		page = g.MustRun(b, scrapeInGuest+" -w 'took %{time_total}\n'")
		seconds = append(seconds, sumOf(page, "took"))
		if strings.Contains(page, "rdmascope_survey_age_seconds") {
			after++
		}
	}
	wantText(b, page, `command="holder"} `+strconv.Itoa(100_000))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middleOf(seconds), "median-s")
	b.ReportMetric(slices.Max(seconds), "slowest-s")
	b.ReportMetric(float64(len(seconds)), "scrapes")
	b.ReportMetric(sumOf(page, "rdmascope_survey_duration_seconds"), "survey-s")
}
