package mad

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"rdmascope/internal/event"
	"rdmascope/internal/opt"
	"rdmascope/internal/property"
	"rdmascope/internal/timeline/timelinetest"
)

func (m *Tracker) held() [5]int {
	return [5]int{len(m.open), len(m.byKey), len(m.written), len(m.threads), len(m.routes)}
}

func TestTrackerForgetsEverythingWhicheverEventsAreLost(t *testing.T) {
	samples := [][]event.Event{{{Kind: event.MADRouteOut, Task: event.Task{PID: 7}}}}
	for _, name := range []string{"umad-perfmgt.client.txt", "loopback.txt", "black-hole.client.txt", "slow-accept.server.txt"} {
		samples = append(samples, timelinetest.Scenario(t, name))
	}
	property.Check(t, func(t *rapid.T) {
		trace := timelinetest.Lossy{
			Random: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)),
			Drop:   rapid.Float64Range(0.01, 0.6).Draw(t, "drop"), Announce: rapid.Bool().Draw(t, "announce"),
		}
		tracker := Tracker{Done: func(*Transaction) {}}
		for range 4 {
			trace.Play(samples[trace.Random.IntN(len(samples))], tracker.Add, tracker.Advance)
		}
		tracker.Advance(trace.Now + longestPatience)
		if tracker.held() != [5]int{} {
			t.Fatalf("it still holds %v", tracker.held())
		}
	})
}

func TestRequestsWithEndlessTimeoutsAreBoundedByCountAndAge(t *testing.T) {
	done := 0
	tracker := Tracker{Done: func(*Transaction) { done++ }}
	for i := range maxOpen + 10 {
		e := event.Event{Kind: event.UMADWrite, Task: event.Task{PID: 7}}
		e.Set(event.TID, uint64(i))
		e.Set(event.Method, 1) // Get
		e.Set(event.TimeoutMillis, 1<<31)
		tracker.Add(&e)
	}
	tracker.Advance(time.Minute)
	if done != 10 || len(tracker.written) != maxOpen {
		t.Errorf("%d are done, and it holds %v", done, tracker.held())
	}
	tracker.Advance(longestPatience)
	if done != maxOpen+10 || tracker.held() != [5]int{} {
		t.Errorf("in the end %d are done, and it holds %v", done, tracker.held())
	}
}

func TestTotalsAreBoundedAndStillCountEverything(t *testing.T) {
	const n = 3 * maxLatencies
	var totals Totals
	for i := range n {
		totals.Add(&Transaction{Requester: "a", Peer: strconv.Itoa(i), Latency: opt.Of(time.Duration(i + 1))})
	}
	all, peers := totals.By(ByClass)[0], totals.By(ByPeer)
	if s := all.Latency(); len(all.latencies.sample) > maxLatencies || s.Count != n || s.Min != 1 || s.Max != n || (s.P50-n/2).Abs() > n/100 {
		t.Errorf("%d kept: %#v", len(all.latencies.sample), s)
	}
	if len(peers) != maxNames+1 || peers[0].Name != otherNames || peers[0].Requests != n-maxNames {
		t.Errorf("%d peers, the busiest %s with %d requests", len(peers), peers[0].Name, peers[0].Requests)
	}
}
