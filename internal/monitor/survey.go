package monitor

import (
	"context"
	"time"

	"rdmascope/internal/diagnose"
	"rdmascope/internal/doctor"
	"rdmascope/internal/monitor/result"
	"rdmascope/internal/snapshot"
)

// Surveyor takes surveys, and judges each against the one before.
type Surveyor struct {
	Read   Reader
	Doctor doctor.Options

	previous *snapshot.Snapshot
}

// Next takes one survey.
func (v *Surveyor) Next(ctx context.Context) (*result.Survey, error) {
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
	survey := &result.Survey{Snapshot: s, Report: diagnose.Of(history...).Doctor(v.Doctor), Holdings: result.HoldingsOf(s), Finished: time.Now()}
	survey.Took = survey.Finished.Sub(started)
	return survey, nil
}

// restFactor keeps surveys to a quarter of the time on a host where they are slow.
const restFactor = 3

// rest is the pause after a survey that took so long.
func rest(interval, took time.Duration) time.Duration { return max(interval-took, restFactor*took) }

// Repeat takes surveys in the background until ctx ends. It takes no more until the last one has been received.
// A survey that fails, which only that of a saved tree can, is left out.
func (v *Surveyor) Repeat(ctx context.Context, interval time.Duration) <-chan *result.Survey {
	return repeat(ctx, v.Next, func(took time.Duration) time.Duration { return rest(interval, took) })
}

// Repeat reads in the background until ctx ends, as Surveyor.Repeat does. It rests for at least half the interval.
func (read Reader) Repeat(ctx context.Context, interval time.Duration) <-chan *snapshot.Snapshot {
	return repeat(ctx, read, func(took time.Duration) time.Duration { return max(interval-took, interval/2) })
}

func repeat[T any](ctx context.Context, next func(context.Context) (T, error), pauseAfter func(took time.Duration) time.Duration) <-chan T {
	results := make(chan T)
	go func() {
		for ctx.Err() == nil {
			started := time.Now()
			value, err := next(ctx)
			pause := pauseAfter(time.Since(started))
			if err == nil {
				select {
				case results <- value:
				case <-ctx.Done():
				}
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
	}()
	return results
}
