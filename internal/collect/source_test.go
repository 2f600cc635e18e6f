package collect

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"rdmascope/internal/snapshot"
)

func newRun(c *Collector) *run {
	return &run{Collector: c, ctx: context.Background(), snap: new(snapshot.Snapshot)}
}

func TestASourceThatHangsCostsItsDeadlineOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, release, started := Live(Options{}), make(chan struct{}), 0
		r, start := newRun(c), time.Now()
		steps := []step{{"stuck", func(s *reading) error {
			started++
			<-release
			s.keep(func() { r.snap.Host.Name = "too late" })
			return nil
		}}, {"next", func(*reading) error { return nil }}}
		r.inTurn("mlx5_0", 0, time.Second, steps)
		newRun(c).inTurn("mlx5_0", 0, time.Second, steps)
		close(release)
		synctest.Wait()
		if got := fmt.Sprint(r.snap.Sources); got != "[stuck mlx5_0: no answer in 1s next mlx5_0: not tried, as stuck hangs]" {
			t.Errorf("sources: %s", got)
		}
		if time.Since(start) != time.Second || started != 1 || r.snap.Host.Name != "" {
			t.Errorf("took %v, started %d times, kept %q", time.Since(start), started, r.snap.Host.Name)
		}
		if r = newRun(c); !r.source("stuck", "mlx5_0", steps[1].read) {
			t.Error("it was not read again after it had come back")
		}
	})
}

func TestASlowSourceThatMakesProgressIsNoHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRun(Live(Options{}))
		r.source("slow", "", func(s *reading) error {
			for range 10 {
				time.Sleep(DefaultDeadline / 2)
				s.alive()
			}
			return nil
		})
		if !r.snap.Has("slow", "") {
			t.Errorf("sources: %v", r.snap.Sources)
		}
	})
}

func TestABusyChildGetsLongerButNotForEver(t *testing.T) {
	for _, c := range []struct {
		busy, takes time.Duration
		hangs       bool
	}{{4 * time.Second, 4 * time.Second, false}, {0, 4 * time.Second, true}, {time.Hour, time.Hour, true}} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			r := newRun(Live(Options{Deadline: time.Second, QueryDevice: func(ctx context.Context, _ string, alive func()) (DeviceQuery, error) {
				for ; time.Since(start) < c.takes && ctx.Err() == nil; time.Sleep(time.Second / 10) {
					if time.Since(start) < c.busy {
						alive()
					}
				}
				return DeviceQuery{}, ctx.Err()
			}}))
			answered := r.source(snapshot.SourceMaxima, "", func(s *reading) error { return r.readOpenDevice(s, target{device: new(snapshot.Device)}) })
			if answered == c.hangs || time.Since(start) > busyChildPatience*time.Second {
				t.Errorf("%+v: after %v: %v", c, time.Since(start), r.snap.Sources)
			}
			time.Sleep(2 * time.Second) // the test fails if the child is still there
		})
	}
}
