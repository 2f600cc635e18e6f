package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/linux/failslab"
	"rdmascope/internal/text"
	"rdmascope/internal/workload"
)

// Faults is what the faults check injected.
type Faults struct {
	Fired int `json:"fired"`
	// Survived counts the faults after which the built-in workload's connection succeeded all the same.
	Survived int `json:"survived"`
	// Settings are failslab's, for each way in which it was used.
	Settings []string     `json:"settings"`
	Steps    []StepFaults `json:"steps"`
}

// StepFaults counts the faults in one step of one place.
type StepFaults struct {
	// Place is client, server, a kernel worker's function, or workload for a user's.
	Place string        `json:"place"`
	Step  workload.Step `json:"step,omitempty"`
	Fired int           `json:"fired"`
}

func (f *Faults) add(place string, step workload.Step, fired int) {
	f.Fired += fired
	i := slices.IndexFunc(f.Steps, func(s StepFaults) bool { return s.Place == place && s.Step == step })
	if i < 0 {
		i, f.Steps = len(f.Steps), append(f.Steps, StepFaults{Place: place, Step: step})
	}
	f.Steps[i].Fired += fired
}

// byPlace gives a line for each place.
func (f *Faults) byPlace() (text []string) {
	var places []string
	totals, steps := map[string]int{}, map[string][]string{}
	for _, s := range f.Steps {
		if !slices.Contains(places, s.Place) {
			places = append(places, s.Place)
		}
		if totals[s.Place] += s.Fired; s.Step != "" {
			steps[s.Place] = append(steps[s.Place], fmt.Sprintf("%s %d", s.Step, s.Fired))
		}
	}
	for _, place := range places {
		line := fmt.Sprintf("%s: %d fired", place, totals[place])
		if len(steps[place]) > 0 {
			line += " (" + strings.Join(steps[place], ", ") + ")"
		}
		text = append(text, line)
	}
	return text
}

func checkFaults(t *trial) error {
	if len(t.ports) == 0 {
		return noDevice
	}
	if err := t.needsRoot(); err != nil {
		return err
	}
	if err := failslab.Available(); err != nil {
		return skip(err.Error())
	}
	var routes []route
	inject := t.faultUsers
	if t.userWorkload() == "" {
		var err error
		if routes, err = t.routes(false); err != nil {
			return err
		}
		inject = func(in *injector) error { return t.sweep(in, routes) }
	}
	in, err := t.newInjector()
	if err != nil {
		return err
	}
	err = cmp.Or(inject(in), expect("failslab's settings can be restored", in.restore()))
	faults := &in.faults
	if len(faults.Settings) > 0 {
		t.Faults, t.Details = faults, slices.Concat(faults.Settings, faults.byPlace(), t.Details)
	}
	if err != nil {
		return err
	}
	if faults.Fired == 0 {
		t.failf("at least one fault fires", "none did, so nothing was tested")
	}
	t.announce(t.Options.Faults.RecoveryWait)
	select {
	case <-t.ctx.Done():
	case <-time.After(t.Options.Faults.RecoveryWait):
	}
	t.Summary = text.Count(faults.Fired, "fault") + " fired; the kernel stayed healthy, and a clean workload succeeded afterwards"
	return t.recovers(routes, "the faults")
}
