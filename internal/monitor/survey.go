package monitor

import (
	"context"
	"time"

	"rdmascope/internal/doctor"
	"rdmascope/internal/snapshot"
)

// Survey is one costly look at a host.
type Survey struct {
	Snapshot *snapshot.Snapshot
	Report   *doctor.Report
	Holdings []Holding
	Finished time.Time
	Took     time.Duration
}

// Holding counts one owner's objects of a kind and state on a device.
type Holding struct {
	Owner  snapshot.Owner
	Device string
	Kind   snapshot.Kind
	// State is empty for the kinds that have none.
	State string
	Count int
}

// Surveyor takes surveys, and judges each against the one before.
type Surveyor struct {
	Read   Reader
	Doctor doctor.Options

	previous *snapshot.Snapshot
}

// Next takes one survey.
func (v *Surveyor) Next(ctx context.Context) (*Survey, error) {
	started := time.Now()
	s, err := v.Read(ctx)
	if err != nil {
		return nil, err
	}
	history := []*snapshot.Snapshot{s}
	if v.previous != nil && v.previous.Latest().Time.Before(s.Latest().Time) {
		history = []*snapshot.Snapshot{v.previous, s}
	}
	v.previous = s
	survey := &Survey{Snapshot: s, Report: doctor.Examine(history, v.Doctor), Holdings: holdings(s), Finished: time.Now()}
	survey.Took = survey.Finished.Sub(started)
	return survey, nil
}

// restFactor keeps surveys to a quarter of the time on a host where they are slow.
const restFactor = 3

// Rest is the pause after a survey that took so long.
func Rest(interval, took time.Duration) time.Duration { return max(interval-took, restFactor*took) }

// Repeat takes surveys until ctx ends. One that fails, which only a saved tree can, is left out.
func (v *Surveyor) Repeat(ctx context.Context, interval time.Duration, each func(*Survey)) {
	for pause := time.Duration(0); Sleep(ctx, pause); {
		pause = interval
		if survey, err := v.Next(ctx); err == nil {
			each(survey)
			pause = Rest(interval, survey.Took)
		}
	}
}

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func holdings(s *snapshot.Snapshot) []Holding {
	type key struct {
		owner *snapshot.Owner
		state string
	}
	var all []Holding
	owners := s.Owners()
	for _, device := range s.Devices {
		for _, kind := range snapshot.Kinds {
			objects, index := s.Latest().Device(device.Name).Objects[kind], map[key]int{}
			for i := range objects {
				k := key{owners.Of(&objects[i]), objects[i].State()}
				at, known := index[k]
				if !known {
					at, index[k] = len(all), len(all)
					all = append(all, Holding{Owner: *k.owner, Device: device.Name, Kind: kind, State: k.state})
				}
				all[at].Count++
			}
		}
	}
	return all
}
