package event

import (
	"slices"
	"time"

	"rdmascope/internal/opt"
)

// Elapsed is the time between two events. It is absent if the source has no times.
func Elapsed(from, to time.Duration) opt.Value[time.Duration] {
	if from == NoTime || to == NoTime || to < from {
		return opt.Value[time.Duration]{}
	}
	return opt.Of(to - from)
}

// EchoWindow is how soon a capture of all interfaces shows one packet again, on a VLAN or bond and its port.
const EchoWindow = 200 * time.Microsecond

// Spread summarises some durations.
type Spread struct {
	Count                   int
	Min, P50, P90, P99, Max time.Duration
}

// SpreadOf gives nearest-rank percentiles. It sorts its argument.
func SpreadOf(durations []time.Duration) Spread {
	n := len(durations)
	if n == 0 {
		return Spread{}
	}
	slices.Sort(durations)
	rank := func(percent int) time.Duration { return durations[(n*percent+99)/100-1] }
	return Spread{n, durations[0], rank(50), rank(90), rank(99), durations[n-1]}
}
