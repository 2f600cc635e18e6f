package check

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"rdmascope/internal/linux/failslab"
	"rdmascope/internal/undo"
)

// messageWorker handles the messages of a handshake. ib_cm and iw_cm each have a function of this name.
const messageWorker = "cm_work_handler"

// workerFunctions are where the connection manager's kernel workers start, or deliver an event.
var workerFunctions = []string{messageWorker, "cma_ib_handler", "cma_iw_handler", "cm_recv_handler", "cma_work_handler", "process_one_req"}

// entryFunctions are where a program's RDMA calls enter the kernel.
var entryFunctions = []string{"ucma_write", "ib_uverbs_write", "ib_uverbs_ioctl"}

func faultPlaces() []string { return append([]string{"client", "server"}, workerFunctions...) }

// injector owns failslab for one check.
type injector struct {
	faults  Faults
	reverts []func() error
	// current spares the kernel, and a slow guest, the writes that change nothing.
	current   map[failslab.Knob]string
	functions []failslab.Function
}

// newInjector records every knob, and sets them to inject nothing.
func (t *trial) newInjector() (*injector, error) {
	in := &injector{faults: Faults{Settings: []string{}, Steps: []StepFaults{}}, current: map[failslab.Knob]string{}}
	verbosity := int64(0)
	if t.Options.Faults.Nth > 0 {
		verbosity = 2 // the kernel log then has the fault's stack
	}
	neutral := []failslab.Setting{
		failslab.Probability.To(0), failslab.Interval.To(1), failslab.Times.To(1), failslab.Space.To(0), failslab.TaskFilter.To(1),
		failslab.IgnoreGFPWait.To(0), failslab.CacheFilter.To(0), failslab.Verbose.To(verbosity),
	}
	if failslab.HasStackFilter() {
		const deepest = 32
		neutral = slices.Concat(neutral, failslab.Anywhere.Settings(), failslab.Range{}.Spared(), []failslab.Setting{failslab.StackDepth.To(deepest)})
	}
	var err error
	keep := func(revert func() error, failure error) {
		if err = errors.Join(err, failure); failure == nil {
			in.reverts = append(in.reverts, revert)
		}
	}
	for _, setting := range neutral {
		keep(t.journal.Set(setting.Knob.Path(), setting.Value))
	}
	for _, dir := range failslab.OtherKinds() {
		keep(t.journal.Set(failslab.Verbose.In(dir), fmt.Sprint(verbosity)))
		keep(t.journal.Keep(failslab.Times.In(dir))) // each fault counts it down
	}
	// Reversed first, so that injection stops before any filter is lifted.
	keep(t.journal.Record(undo.WriteFile(failslab.Probability.Path(), "0")))
	return in, err
}

func (in *injector) restore() (err error) {
	for _, revert := range slices.Backward(in.reverts) {
		err = errors.Join(err, revert())
	}
	return err
}

func (in *injector) set(settings ...failslab.Setting) error {
	for _, s := range settings {
		// The kernel counts these two down.
		if in.current[s.Knob] == s.Value && s.Knob != failslab.Times && s.Knob != failslab.Space {
			continue
		}
		if err := os.WriteFile(s.Knob.Path(), []byte(s.Value), 0); err != nil {
			return err
		}
		in.current[s.Knob] = s.Value
	}
	return nil
}

// during has allocations fail with a probability while run runs.
func (in *injector) during(probability int, run func()) error {
	if err := in.set(failslab.Probability.To(int64(probability))); err != nil {
		return err
	}
	run()
	return in.set(failslab.Probability.To(0))
}

func (in *injector) noteSettings(format string, args ...any) {
	if line := "failslab " + fmt.Sprintf(format, args...); !slices.Contains(in.faults.Settings, line) {
		in.faults.Settings = append(in.faults.Settings, line)
	}
}

// find returns the functions with those names, or says why allocations cannot be chosen by them.
func (in *injector) find(names []string) ([]failslab.Function, error) {
	if !failslab.HasStackFilter() {
		return nil, errors.New("the kernel needs CONFIG_FAULT_INJECTION_STACKTRACE_FILTER")
	}
	among := func(names []string, symbol string) bool {
		name, _, _ := strings.Cut(symbol, ".") // the compiler may add a suffix
		return slices.Contains(names, name) && !strings.HasSuffix(symbol, ".cold")
	}
	if in.functions == nil {
		kallsyms, err := os.Open("/proc/kallsyms")
		if err != nil {
			return nil, err
		}
		defer kallsyms.Close()
		all := slices.Concat(workerFunctions, entryFunctions)
		for _, bug := range knownBugs {
			all = append(all, slices.Concat(bug.spans...)...)
		}
		if in.functions, err = failslab.FindFunctions(kallsyms, func(name []byte) bool { return among(all, string(name)) }); err != nil {
			return nil, err
		}
	}
	found := slices.DeleteFunc(slices.Clone(in.functions), func(f failslab.Function) bool { return !among(names, f.Name) })
	if len(found) == 0 {
		return nil, errors.New("/proc/kallsyms does not give their addresses; see kernel.kptr_restrict")
	}
	return found, nil
}

// workers returns the kernel workers to fail, having said why if there are none.
func (t *trial) workers(in *injector, names []string) []failslab.Function {
	if !t.mayDisrupt() {
		t.detailf("kernel workers were not failed, since that hits every program's connections: --disruptive allows it")
		return nil
	}
	found, err := in.find(names)
	if err != nil {
		t.warnf("kernel workers were not failed: %v", err)
	}
	return found
}

// aimAt lets only the allocations under a kernel worker's function fail, whichever task runs it.
func (t *trial) aimAt(in *injector, worker failslab.Function) error {
	var bug *knownBug
	if strings.HasPrefix(worker.Name, messageWorker) {
		bug = t.bugInRequests()
	}
	return errors.Join(t.spare(in, bug), in.set(append(worker.Settings(), failslab.TaskFilter.To(0))...))
}
