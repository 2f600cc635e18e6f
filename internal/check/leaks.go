package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"rdmascope/internal/check/second"
	"rdmascope/internal/check/watch"
	"rdmascope/internal/text"
)

// leakCheck ends a run where kmemleak is on. It cannot be part of each check, as a leak takes seconds to show.
const leakCheck Name = "kmemleak"

// leakWatch remembers when each check began, to say in which one a leak was allocated.
type leakWatch struct {
	starts []checkStart
	// onSecond is when the lab's second node was first used, by its own clock.
	onSecond watch.Jiffies
	err      error
}

type checkStart struct {
	at    watch.Jiffies
	name  Name
	round int
}

func (w *leakWatch) begin(name Name, round int) {
	if w == nil {
		return
	}
	if now, err := watch.Now(); err != nil {
		w.err = err
	} else {
		w.starts = append(w.starts, checkStart{now, name, round})
	}
}

func (w *leakWatch) beginOnSecond(at watch.Jiffies) {
	if w != nil && w.onSecond == 0 {
		w.onSecond = at
	}
}

func (w *leakWatch) during(at watch.Jiffies) checkStart {
	i := slices.IndexFunc(w.starts, func(s checkStart) bool { return s.at > at })
	if i < 0 {
		i = len(w.starts)
	}
	return w.starts[max(i-1, 0)]
}

func (r *runner) checkLeaks(t *trial) error {
	if i := slices.IndexFunc(r.report.NotWatched, func(b watch.Blind) bool { return b.Detector == watch.Kmemleak }); i >= 0 {
		return skip(r.report.NotWatched[i].Reason)
	}
	if r.report.Status == Skip {
		return skip("no check has run, so nothing can have leaked")
	}
	if r.leaks.err != nil {
		return r.leaks.err
	}
	const scanning = 20 * time.Minute // three times all the memory of a large host
	t.announce(scanning)
	var remote []watch.Leak
	var remoteErr error
	var elsewhere sync.WaitGroup
	if r.leaks.onSecond != 0 {
		elsewhere.Go(func() {
			node := second.Connect(t.ctx)
			defer node.Close()
			remote, remoteErr = node.Leaks(t.ctx, r.leaks.onSecond)
		})
	}
	local, err := watch.Leaks(t.ctx, r.leaks.starts[0].at)
	elsewhere.Wait()
	t.reportLeaks("kmemleak.txt", local, func(first watch.Leak) string {
		start := r.leaks.during(first.Allocated)
		if r.Repeats() {
			return fmt.Sprintf("the first during %s in round %d", start.name, start.round)
		}
		return "the first during " + string(start.name)
	})
	t.reportLeaks("kmemleak.node2.txt", remote, func(watch.Leak) string { return "on the second node" })
	t.Summary = "no memory allocated during the run is lost"
	return cmp.Or(err, remoteErr)
}

// reportLeaks makes one problem of the leaks that one place allocated.
func (t *trial) reportLeaks(file string, leaks []watch.Leak, when func(first watch.Leak) string) {
	var reports, places []string
	alike := map[string][]watch.Leak{}
	for _, leak := range leaks {
		place := strings.Join(leak.Stack[:min(len(leak.Stack), 5)], " < ")
		if alike[place] == nil {
			places = append(places, place)
		}
		alike[place], reports = append(alike[place], leak), append(reports, leak.Report)
	}
	for _, place := range places {
		first := alike[place][0]
		t.failf("no kernel memory leaks", "%s of %d bytes, %s, allocated in %s", text.Count(len(alike[place]), "object"), first.Size, when(first), place)
	}
	if len(leaks) > 0 {
		t.save(file, lines(reports))
	}
}
