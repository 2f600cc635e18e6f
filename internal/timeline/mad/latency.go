package mad

import (
	"math/rand/v2"
	"slices"
	"time"

	"rdmascope/internal/event"
)

// maxLatencies is how many latencies a total keeps. Beyond it, percentiles are those of a uniform random sample.
const maxLatencies = 100_000

// latencies summarises any number of durations in bounded memory. Their count, minimum and maximum are exact.
type latencies struct {
	sample   []time.Duration
	count    int
	min, max time.Duration
	// random has a fixed seed, so that one input always gives one answer.
	random rand.PCG
}

func (l *latencies) add(d time.Duration) {
	if l.count == 0 {
		l.min, l.max = d, d
	}
	l.count++
	l.min, l.max = min(l.min, d), max(l.max, d)
	if len(l.sample) < maxLatencies {
		l.sample = append(l.sample, d)
	} else if i := l.random.Uint64() % uint64(l.count); i < maxLatencies {
		l.sample[i] = d
	}
}

func (l *latencies) spread() event.Spread {
	spread := event.SpreadOf(slices.Clone(l.sample))
	spread.Count, spread.Min, spread.Max = l.count, l.min, l.max
	return spread
}
