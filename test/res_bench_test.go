package test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rdmascope/internal/lab"
	"rdmascope/internal/lab/labtest"
)

// medianInGuest times a command by the guest's clock, and gives seconds and its peak memory in MiB.
func medianInGuest(b *testing.B, g *labtest.Machine, runs int, command string) (seconds, mebibytes float64) {
	b.Helper()
	var times []float64
	for range runs {
		var elapsed, kibibytes float64
		out := g.MustRun(b, "/usr/bin/time -f '%e %M' -o /tmp/time "+command+" >/tmp/listing; cat /tmp/time")
		if _, err := fmt.Sscan(out, &elapsed, &kibibytes); err != nil {
			b.Fatal(err)
		}
		times, mebibytes = append(times, elapsed), max(mebibytes, kibibytes/1024)
	}
	slices.Sort(times)
	return times[runs/2], mebibytes
}

func BenchmarkListQPs(b *testing.B) {
	for _, size := range []struct{ count, peerRuns int }{{10_000, 3}, {100_000, 1}} {
		b.Run(strconv.Itoa(size.count), func(b *testing.B) {
			g := labtest.FreshGuest(b, labtest.Spec{Kernel: "6.12", Driver: lab.RXE, MemoryMiB: 4096})
			g.MustRun(b, "echo 1000000 >/proc/sys/vm/max_map_count")
			startHolder(b, g, "", fmt.Sprint("rxe0 qps ", size.count))
			ours, memory := medianInGuest(b, g, 5, "rdmascope res show qp")
			if lines := strings.TrimSpace(g.MustRun(b, "grep -c holder /tmp/listing")); lines != strconv.Itoa(size.count) {
				b.Fatalf("%s QPs were listed", lines)
			}
			theirs, _ := medianInGuest(b, g, size.peerRuns, "rdma res show qp")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(theirs/ours, "times-faster")
			b.ReportMetric(ours, "s")
			b.ReportMetric(theirs, "rdma-s")
			b.ReportMetric(memory, "MiB")
		})
	}
}

func BenchmarkDump(b *testing.B) {
	g := labtest.Guest(b, labtest.Linux612)
	startHolder(b, g, "", "rxe0 qps 10000")
	seconds, _ := medianInGuest(b, g, 3, "rdmascope dump -o /tmp/bench.tgz")
	reading, _ := medianInGuest(b, g, 1, "rdmascope res qp -dw --from /tmp/bench.tgz")
	g.MustRun(b, "rdmascope res qp -dw | cmp - /tmp/listing; rm /tmp/bench.tgz")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds, "s")
	b.ReportMetric(reading, "from-s")
}
