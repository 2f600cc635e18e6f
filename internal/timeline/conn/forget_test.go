package conn

import (
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/property"
	"rdmascope/internal/timeline/timelinetest"
)

// held gives the length of each map and list in a tracker that is not empty. It finds them by reflection, so that a
// table which is added later is tested too.
func held(t *tracker) map[string]int {
	lengths := map[string]int{}
	var walk func(v reflect.Value, path string)
	walk = func(v reflect.Value, path string) {
		switch kind := v.Kind(); {
		case kind == reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i), path+"."+v.Type().Field(i).Name)
			}
		case (kind == reflect.Map || kind == reflect.Slice) && v.Len() > 0:
			lengths[path] = v.Len()
		}
	}
	walk(reflect.ValueOf(t).Elem(), "")
	// These two describe the host rather than its connections, and are bounded by count.
	delete(lengths, ".listens")
	delete(lengths, ".deviceOf")
	return lengths
}

func TestLiveForgetsEverythingWhicheverEventsAreLost(t *testing.T) {
	var samples [][]event.Event
	for _, name := range []string{
		"loopback.txt", "iwarp-loopback.txt", "black-hole.client.txt", "no-listener.server.txt", "slow-accept.server.txt",
		"peer-lost.client.txt", "nfs-outage.client.txt", "./qps-6.12.dat", recordings[1],
	} {
		samples = append(samples, timelinetest.Scenario(t, name))
	}
	property.Check(t, func(t *rapid.T) {
		trace := timelinetest.Lossy{
			Random: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)),
			Drop:   rapid.Float64Range(0.01, 0.6).Draw(t, "drop"), Announce: rapid.Bool().Draw(t, "announce"),
		}
		reported := map[int]bool{}
		live := Live{Resolved: func(c *Connection) {
			if reported[c.ID] {
				t.Fatalf("connection %d is reported twice", c.ID)
			}
			reported[c.ID] = true
		}}
		for range 4 {
			trace.Play(samples[trace.Random.IntN(len(samples))], live.Add, live.Advance)
		}
		live.Advance(trace.Now + settleTime)
		for _, end := range live.tracker.ends {
			end.live.transport = false // mounts are bounded by count alone
		}
		const wait = idleTime
		live.Advance(trace.Now + wait + sweepInterval)
		if left := held(live.tracker); len(left) > 0 {
			t.Fatalf("after %v it still holds %v", wait, left)
		}
	})
}

// upTo gives the events before the first of a kind.
func upTo(events []event.Event, kind event.Kind) []event.Event {
	return events[:slices.IndexFunc(events, func(e event.Event) bool { return e.Kind == kind })]
}

func TestHowLongAConnectionIsKept(t *testing.T) {
	ok, mount := timelinetest.Scenario(t, "ok.client.txt"), timelinetest.Scenario(t, "nfs-outage.client.txt")
	ok = ok[1:] // it starts with the destruction of another id
	const forever = 1000 * time.Hour
	for name, c := range map[string]struct {
		events []event.Event
		loss   bool
		want   time.Duration
	}{
		"disconnected, and its destroy was lost": {upTo(ok, event.CMDestroy), true, orphanTime},
		"disconnected":                           {upTo(ok, event.CMDestroy), false, staleTime},
		"in its handshake":                       {upTo(ok, event.CMSendReq), false, staleTime},
		"open, and events were lost":             {upTo(ok, event.CMDisconnect), true, staleTime},
		"open":                                   {upTo(ok, event.CMDisconnect), false, idleTime},
		"a mount":                                {upTo(mount, event.RPCRDMASendDone), true, forever},
	} {
		reports := 0
		live := Live{Resolved: func(*Connection) { reports++ }}
		for _, e := range c.events {
			live.Add(&e)
		}
		last := c.events[len(c.events)-1].Time
		if c.loss {
			live.Add(&event.Event{Kind: event.Lost, Time: last})
		}
		live.Advance(last + time.Second)
		live.Advance(last + c.want - time.Minute)
		before := live.Tracked()
		live.Advance(last + c.want + time.Minute)
		if before != 1 || (live.Tracked() == 0) == (c.want == forever) || reports != 1 {
			t.Errorf("%s: %d ends just before %v, %d just after; %d reports", name, before, c.want, live.Tracked(), reports)
		}
	}
}

func TestLiveIsBoundedByCountInAFlood(t *testing.T) {
	reports := 0
	live := Live{Resolved: func(*Connection) { reports++ }}
	const flood = maxEnds + 1000
	for i := range flood {
		address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), 40000)
		e := event.Event{Kind: event.CMAttach, Time: time.Second, Task: event.Task{PID: int32(i)}, Src: address, Dst: netip.MustParseAddrPort("192.0.2.1:7471")}
		live.Add(&e)
		e.Kind = event.CMEventHandler
		e.Set(event.CMID, uint64(i))
		e.Set(event.CMEvent, uint64(ib.EventAddrResolved))
		live.Add(&e)
	}
	live.Advance(time.Second + sweepInterval)
	for table, length := range held(live.tracker) {
		if length > maxEnds {
			t.Errorf("%s has %d entries", table, length)
		}
	}
	if tr := live.tracker; len(tr.threads) > maxKeys || len(tr.deviceOf) > maxKeys || reports != flood-maxEnds {
		t.Errorf("%d threads, %d addresses, %d reports", len(tr.threads), len(tr.deviceOf), reports)
	}
}

func TestAMessageThatIsRepeatedForEverDoesNotGrowItsConnection(t *testing.T) {
	events := timelinetest.Scenario(t, "ok.server.txt")
	request := events[len(upTo(events, event.MADReceive))]
	live := Live{Resolved: func(*Connection) {}}
	for range 3 * maxSteps {
		request.Time += time.Millisecond
		live.Add(&request)
		live.Advance(request.Time)
	}
	if ends := live.tracker.ends; len(ends) != 1 || len(ends[0].Steps) > maxSteps {
		t.Errorf("%d ends, the first with %d steps", len(ends), len(ends[0].Steps))
	}
}

func TestQPTrackerIsBoundedWhenReturnsAndDestroysAreLost(t *testing.T) {
	var tracker QPTracker
	for i := range maxQPs + 2*maxKeys {
		e := event.Event{Kind: event.QPModify, Time: time.Duration(i), Task: event.Task{PID: int32(i)}}
		e.Set(event.QPNum, uint64(i))
		tracker.Add(&e)
		if i <= maxQPs {
			e.Kind = event.QPModified
			tracker.Add(&e)
		}
	}
	if len(tracker.alive) > maxQPs || len(tracker.pending) > maxKeys || tracker.alive[qpKey{number: maxQPs}] == nil {
		t.Errorf("%d QPs, %d calls", len(tracker.alive), len(tracker.pending))
	}
}
