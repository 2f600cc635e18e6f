package kmemleak

import (
	"context"
	"testing"

	"rdmascope/internal/check/checktest"
	"rdmascope/internal/check/result"
	"rdmascope/internal/check/watch"
)

func TestVerdicts(t *testing.T) {
	leak := watch.Leak{Size: 96, Allocated: 25, Stack: []string{"__kmalloc_noprof", "siw_umem_get", "siw_reg_user_mr"}}
	run := func(h *checktest.Host, leaks ...watch.Leak) checktest.Result {
		var clock watch.Jiffies
		c := (&leakCheck{
			now:  func() (watch.Jiffies, error) { clock += 10; return clock, nil },
			scan: func(context.Context, watch.Jiffies) ([]watch.Leak, error) { return leaks, nil },
		}).describe()
		for _, name := range []result.Name{"trace", "faults", "limits"} {
			c.BeforeEach(name, 1)
		}
		return h.Run(t, c)
	}
	h := checktest.NewHost(t)
	run(h, leak).Want(result.Skip, "no check has run")
	h.Report.Add(result.Result{Name: "faults", Status: result.Skip, Incomplete: []string{"a sweep stopped"}})
	run(h).Want(result.Pass)
	run(h, leak, leak).Want(result.Fail, "kmemleak found 2 leaks of 96 bytes, the first during faults, allocated in siw_umem_get")
	h.Peer.Leaked = []watch.Leak{leak}
	run(h).Want(result.Fail, "on the second node")
	h.Report.NotWatched = []result.Unavailable{{Detector: result.Kmemleak, Reason: "off"}}
	run(h).Want(result.Skip, "off")
}
