package baseline

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"rdmascope/internal/check"
	"rdmascope/internal/check/evidence"
	"rdmascope/internal/check/shared/cmcount"
	"rdmascope/internal/check/watch"
	"rdmascope/internal/linux/kmsg"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/linux/tracefs"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

// baselineCheck saves the host's state, and compares it with a reference.
type baselineCheck struct {
	listEvents func() ([]string, error)
	readLog    func() ([]snapshot.LogRecord, error)
	// dir is --baseline, and reference what it holds.
	dir       string
	reference *Baseline
}

// New returns the check.
func New() check.Check {
	return (&baselineCheck{listEvents: rdmaTraceEvents, readLog: kmsg.ReadAll}).describe()
}

func (b *baselineCheck) describe() check.Check {
	return check.Check{
		Name: "baseline", Claim: "the host's state is saved, and nothing has gone since an earlier --baseline",
		Run: b.run, Prepare: b.loadReference, Inputs: b.inputs,
		Flags: func(flags *pflag.FlagSet) {
			flags.StringVar(&b.dir, "baseline", "", "baseline: the --out `folder` of an earlier run, to compare with")
		},
	}
}

func (b *baselineCheck) loadReference(*check.Options) (err error) {
	if b.dir != "" {
		b.reference, err = Load(b.dir)
	}
	return err
}

func (b *baselineCheck) inputs() (inputs []evidence.Input) {
	if b.dir == "" {
		return nil
	}
	for _, name := range []string{envFile, eventsFile, countersFile, logFile} {
		inputs = append(inputs, evidence.Input{Flag: "--baseline", Path: filepath.Join(b.dir, name)})
	}
	return inputs
}

func (b *baselineCheck) run(t *check.T, env *check.Env) error {
	now := &Baseline{Time: time.Now(), Kernel: env.Report.Kernel, Hostname: env.Report.Hostname, Counters: cmcount.Read(env)}
	for _, device := range env.Devices() {
		now.Drivers = append(now.Drivers, sysfs.New(env.Path("/sys")).Driver(device))
	}
	var eventsErr, logErr error
	if now.Events, eventsErr = b.listEvents(); eventsErr != nil {
		t.Warnf("no list of trace events: %v", eventsErr)
	} else if len(now.Events) == 0 {
		t.Warnf(`the kernel has no RDMA trace events: load them with "modprobe rdma_ucm"`)
	}
	if now.Log, logErr = b.readLog(); logErr != nil {
		t.Warnf("no kernel log: %v", logErr)
	}
	for _, p := range env.Ports {
		if len(cmcount.OfPort(now.Counters, p.String())) == 0 {
			t.Warnf("%s has no CM counters", p)
		}
	}
	if troubles := watch.Troubles(now.Log); len(troubles) > 0 && t.Round() == 1 {
		t.Warnf("the kernel had logged trouble before this run: %s", troubles[0])
	}
	files := now.Files()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		t.Save(name, files[name])
	}
	summary := "saved " + text.Count(len(now.Events), "trace event") + " and the CM counters of " + text.Count(len(now.Counters), "port")
	if b.reference != nil {
		counters, events := b.compareCounters(t, env, now), b.compareEvents(t, now, eventsErr)
		summary += "; nothing has gone since " + b.dir + ", which has " + text.Count(events, "trace event") + " and " + text.Count(counters, "counter")
	}
	t.Summarize("%s", summary)
	if len(env.Ports) == 0 {
		return check.ErrNoDevice
	}
	return nil
}

// compareCounters returns how many counters it compared.
func (b *baselineCheck) compareCounters(t *check.T, env *check.Env, now *Baseline) (compared int) {
	for _, old := range b.reference.Counters {
		if env.Device != "" && !slices.ContainsFunc(env.Ports, func(p check.Port) bool { return p.String() == old.Port }) {
			continue
		}
		if len(old.Counters) == 0 {
			t.Incompletef("%s lists no counter for %s, so that port was not compared: record the baseline again", filepath.Join(b.dir, countersFile), old.Port)
		}
		compared += len(old.Counters)
		if gone := now.lacksCounters(old); len(gone) > 0 {
			t.Failf(old.Port+" has every counter that it had in "+b.dir,
				"%s has lost %s since %s: %s", old.Port, text.Count(len(gone), "counter"), b.dir, check.ListSome(gone))
		}
	}
	// iWARP has no counters, so only a host that has some needs a reference for them.
	if compared == 0 && len(now.Counters) > 0 {
		t.Incompletef("%s lists no counter of the ports under test, so counters were not compared: record the baseline again", filepath.Join(b.dir, countersFile))
	}
	return compared
}

// compareEvents returns how many trace events it compared.
func (b *baselineCheck) compareEvents(t *check.T, now *Baseline, listErr error) (compared int) {
	switch {
	case len(b.reference.Events) == 0:
		t.Incompletef("%s lists no trace event, so trace events were not compared: record the baseline again, as root", filepath.Join(b.dir, eventsFile))
		return 0
	case listErr != nil:
		t.Incompletef("trace events cannot be compared: %v", listErr)
		return 0
	}
	if gone := now.lacksEvents(b.reference); len(gone) > 0 {
		t.Failf("every trace event of "+b.dir+" is still there",
			"the kernel has lost %s since %s: %s", text.Count(len(gone), "trace event"), b.dir, check.ListSome(gone))
	}
	if added := b.reference.lacksEvents(now); len(added) > 0 {
		t.Warnf("%s lacks %s of this kernel, so it is older or cut short: %s", b.dir, text.Count(len(added), "trace event"), check.ListSome(added))
	}
	return len(b.reference.Events)
}

func rdmaTraceEvents() ([]string, error) {
	fs, err := tracefs.Find()
	if err != nil {
		return nil, err
	}
	var events []string
	for _, system := range traceSystems {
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
