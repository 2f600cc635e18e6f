package test

import (
	"fmt"
	"testing"
	"time"

	"rdmascope/internal/lab/labtest"
)

// BenchmarkDoctor times a whole run, sampling included, beside a listing of the same QPs by iproute2.
func BenchmarkDoctor(b *testing.B) {
	g := labtest.Guest(b, labtest.Linux612)
	for _, qps := range []int{1, 10000} {
		b.Run(fmt.Sprint(qps, "-QPs"), func(b *testing.B) {
			startHolder(b, g, "", fmt.Sprint("rxe0 qps ", qps))
			timed := func(script string) float64 {
				started := time.Now()
				g.MustRun(b, script+" >/dev/null")
				return time.Since(started).Seconds()
			}
			timed("rdmascope doctor; rdma res") // fills the guest's file cache
			doctor := 0.0
			for b.Loop() {
				doctor = timed("rdmascope doctor")
			}
			b.ReportMetric(doctor, "s")
			b.ReportMetric(doctor/timed("rdma res show qp"), "x-rdma-res")
		})
	}
}
