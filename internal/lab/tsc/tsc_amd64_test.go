package tsc

import (
	"math"
	"testing"
	"time"
)

func TestTheRatePredictsTheCounter(t *testing.T) {
	rate := KHz()
	first := sample()
	time.Sleep(100 * time.Millisecond)
	last := sample()
	predicted := float64(rate) * last.at.Sub(first.at).Seconds() * 1000
	// The kernel refines a rate that is right to within 1%.
	if counted := float64(last.ticks - first.ticks); rate == 0 || math.Abs(counted/predicted-1) > 0.01 {
		t.Errorf("at %d kHz the counter should have risen by %.0f, and rose by %.0f", rate, predicted, counted)
	}
}
