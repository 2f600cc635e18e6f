package check

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"rdmascope/internal/check/baseline"
	"rdmascope/internal/check/watch"
	"rdmascope/internal/linux/kmsg"
	"rdmascope/internal/linux/tracefs"
	"rdmascope/internal/text"
)

func checkBaseline(t *trial) error {
	now := baseline.Baseline{Time: time.Now(), Kernel: t.report.Kernel, Hostname: t.report.Hostname, Counters: t.readCounters()}
	for _, device := range deviceNames(t.ports) {
		now.Drivers = append(now.Drivers, sys.Driver(device))
	}
	var noEvents, noLog error
	if now.Events, noEvents = rdmaTraceEvents(); noEvents != nil {
		t.warnf("no list of trace events: %v", noEvents)
	} else if len(now.Events) == 0 {
		t.warnf(`the kernel has no RDMA trace events: load them with "modprobe rdma_ucm"`)
	}
	if now.Log, noLog = kmsg.ReadAll(); noLog != nil {
		t.warnf("no kernel log: %v", noLog)
	}
	for _, p := range t.ports {
		if !slices.ContainsFunc(now.Counters, func(c baseline.PortCounters) bool { return c.Port == p.String() }) {
			t.warnf("%s has no CM counters", p)
		}
	}
	if troubles := watch.Troubles(now.Log); len(troubles) > 0 && t.Round == 1 {
		t.warnf("the kernel had logged trouble before this run: %s", troubles[0])
	}
	files := now.Files()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		t.save(name, files[name])
	}
	t.Summary = fmt.Sprintf("saved %s and the CM counters of %s", text.Count(len(now.Events), "trace event"), text.Count(len(now.Counters), "port"))
	if t.earlier != nil {
		if err := t.compareBaselines(&now, noEvents); err != nil {
			return err
		}
	}
	if len(t.ports) == 0 {
		return noDevice
	}
	return nil
}

func (t *trial) compareBaselines(now *baseline.Baseline, noEvents error) error {
	if len(t.earlier.Events)+len(t.earlier.Counters) == 0 {
		return skipf("%s holds no trace events and no counters to compare with: record it again, as root", t.Baseline)
	}
	gone := t.earlier.CountersGone(now)
	if t.Device != "" {
		gone = slices.DeleteFunc(gone, func(g baseline.Gone) bool {
			return !slices.ContainsFunc(t.ports, func(p port) bool { return p.String() == g.Port })
		})
	}
	for _, g := range gone {
		t.failf(fmt.Sprintf("%s has every counter that it had in %s", g.Port, t.Baseline), "gone: %s", listSome(g.Counters))
	}
	if noEvents != nil && len(t.earlier.Events) > 0 {
		return skipf("trace events cannot be compared: %v", noEvents)
	}
	if events := t.earlier.EventsGone(now); len(events) > 0 {
		t.failf("every trace event of "+t.Baseline+" is still there", "gone: %s", listSome(events))
	}
	t.Summary += "; nothing has gone since " + t.Baseline
	return nil
}

func rdmaTraceEvents() ([]string, error) {
	fs, err := tracefs.Find()
	if err != nil {
		return nil, err
	}
	var events []string
	for _, system := range baseline.TraceSystems {
		names, err := fs.Expand(tracefs.EventName(system))
		if err != nil && !errors.Is(err, tracefs.ErrNoEvent) {
			return nil, err
		}
		for _, name := range names {
			events = append(events, string(name))
		}
	}
	slices.Sort(events)
	return events, nil
}
