// Package tsc measures the rate of the host's time stamp counter, which an emulated guest reads as its own.
//
// A guest that is not told the rate calibrates it against emulated timers. If the host takes the processor away meanwhile,
// the result can be far off, and the guest's clock then runs at the wrong speed for good.
package tsc

import "time"

// KHz takes a few milliseconds, and is right to about one part in ten thousand. It is 0 on a host that is not x86-64.
func KHz() uint64 {
	first := sample()
	time.Sleep(5 * time.Millisecond)
	last := sample()
	return (last.ticks - first.ticks) * uint64(time.Millisecond) / uint64(last.at.Sub(first.at))
}

type reading struct {
	at    time.Time
	ticks uint64
}

// sample keeps the quickest of many readings, so that being preempted during one does no harm.
func sample() (best reading) {
	quickest := time.Hour
	for range 100 {
		before := time.Now()
		ticks := read()
		if took := time.Since(before); took < quickest {
			quickest, best = took, reading{before.Add(took / 2), ticks}
		}
	}
	return best
}
