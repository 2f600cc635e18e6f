package conn

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"rdmascope/internal/event"
	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/input"
	"rdmascope/internal/property"
	"rdmascope/internal/timeline/mad"
	"rdmascope/internal/timeline/timelinetest"
)

func build(sources ...[]event.Event) *Timeline {
	var b Builder
	for i, events := range sources {
		b.Begin(fmt.Sprint("source ", i))
		for j := range events {
			b.Add(&events[j])
		}
	}
	return b.Finish()
}

// digest is the server's port, the outcome with any reason, the retries, the ending and the cause.
func digest(c *Connection) string {
	text := fmt.Sprint(c.Server.Port(), " ", c.Outcome)
	if c.RejectReason.OK {
		text += fmt.Sprint("/", c.RejectReason.V)
	}
	retries := "?"
	if c.Retries.OK {
		retries = fmt.Sprint(c.Retries.V)
	}
	return strings.Join(strings.Fields(fmt.Sprint(text, " ", retries, " ", c.Ending, " ", c.Cause.ID)), " ")
}

func digests(t *Timeline) string {
	var all []string
	for _, c := range t.Connections {
		all = append(all, digest(c))
	}
	return strings.Join(all, "; ")
}

func TestScenarios(t *testing.T) {
	const good, refused = "established 0 disconnected none", "rejected/8 0 no-listener"
	for names, want := range map[string]string{
		"ok.client.txt":                                    "7471 " + good,
		"ok.server.txt":                                    "7471 " + good,
		"ok.client.txt ok.server.txt":                      "7471 " + good,
		"ok.client.txt ok.client.txt":                      "7471 " + good,
		"no-listener.client.txt":                           "7472 " + refused,
		"no-listener.server.txt":                           "0 " + refused,
		"no-listener.server.txt no-listener.client.txt":    "7472 " + refused,
		"rejected.client.txt":                              "7473 rejected/28 0 refused",
		"rejected.server.txt":                              "7473 rejected/28 0 refused",
		"slow-accept.client.txt":                           "7474 established 1 disconnected slow-accept",
		"slow-accept.server.txt":                           "7474 established 1 disconnected slow-accept",
		"reply-lost.client.txt":                            "7477 established 0 disconnected slow-handshake",
		"reply-lost.server.txt":                            "7477 established 1 disconnected resent",
		"reply-lost.client.txt reply-lost.server.txt":      "7477 established 1 disconnected message-lost",
		"no-address.client.txt":                            "7475 addr-error 0 no-address",
		"black-hole.client.txt":                            "7478 unreachable 15 no-answer",
		"receiver-not-ready.client.txt":                    "7476 " + good,
		"peer-lost.client.txt":                             "7516 established 0 disconnect-unanswered peer-silent",
		"peer-lost.server.txt":                             "7516 " + good,
		"nfs-outage.client.txt":                            "20049 established 0 transport-error transport-error; 20049 established 2 disconnected resent",
		"nfs-outage.server.txt":                            "20049 " + good + "; 20049 " + good,
		"umad-perfmgt.client.txt":                          "",
		"loopback.txt":                                     "7174 " + good + "; 7175 " + refused,
		"iwarp-loopback.txt":                               "7174 " + good,
		"layouts/mail-quoted-printable.txt":                "7471 " + good + "; 7472 " + refused,
		"layouts/mail-quoted.txt layouts/mail-wrapped.txt": "7471 " + good + "; 7472 " + refused,
		"layouts/no-prefix.txt":                            "7471 established ? disconnected none; 7472 rejected/8 ? no-listener",
		"layouts/perf-script.txt":                          "6001 " + good + "; 6002 " + refused,
		"layouts/trace-cmd-report.txt":                     "6001 " + good + "; 6002 " + refused,
		"all.client.pcap reply-lost.server.txt": "7471 " + good + "; 7472 " + refused + "; 7473 rejected/28 0 refused; " +
			"7474 established 1 disconnected slow-accept; 7476 established 0 disconnected receiver-not-ready; " +
			"7477 established 1 disconnected message-lost; 7514 established 0 open none; 7516 " + good + "; 7518 " + good + "; 750 " + good,
	} {
		var sources [][]event.Event
		for name := range strings.FieldsSeq(names) {
			sources = append(sources, timelinetest.Scenario(t, name))
		}
		if timeline := build(sources...); digests(timeline) != want || timeline.StrayErrors != nil {
			t.Errorf("%s: stray errors %v\n got %s\nwant %s", names, timeline.StrayErrors, digests(timeline), want)
		}
	}
}

func TestSharedSamples(t *testing.T) {
	for name, want := range map[string]Tally{
		"public/infiniband-erf.pcap": {Established: 3}, "public/rxe-rping.pcap": {Established: 1}, "public/rxe-pingpong_ud-no-cm.pcap": {},
		"recorded/layouts/trace-cmd-v6.dat.gz": {Established: 1, Rejected: 1}, "recorded/layouts/trace-cmd-v7.dat": {Established: 1, Rejected: 1},
		"recorded/storm.dat": {Established: 10000},
	} {
		f, err := os.Open(eventtest.Shared(t, name))
		if err != nil {
			t.Fatal(err)
		}
		var b Builder
		_, err = input.Read(f, b.Add)
		f.Close()
		connections := b.Finish().Connections
		troubled := slices.ContainsFunc(connections, func(c *Connection) bool { return c.Severity() == Trouble || c.Inferred() })
		if got := TallyOf(connections); err != nil || got != want || troubled {
			t.Errorf("%s: %v, %v, troubled: %v", name, got, err, troubled)
		}
	}
}

// In the recordings, ten connections succeed while three find no listener, one waits for a stopped server and two go nowhere.
var recordings = []string{"recordings/mixed-6.1.v6.dat", "recordings/mixed-6.12.v6.dat"}

func TestConcurrentOutcomesWithAnySystemMissing(t *testing.T) {
	for _, name := range recordings {
		for without, drop := range map[string]func(event.Kind) bool{
			"nothing": func(event.Kind) bool { return false }, "ib_mad": event.Kind.IsMAD, "ib_cma": event.Kind.IsIBCM,
			"both": func(k event.Kind) bool { return !k.IsRDMACM() },
		} {
			got := map[string]int{}
			for _, c := range build(slices.DeleteFunc(timelinetest.Scenario(t, name), func(e event.Event) bool { return drop(e.Kind) })).Connections {
				got[fmt.Sprint(c.Server.Port(), " ", c.Outcome, " ", c.RejectReason.V, " ", c.Ending)]++
			}
			if want := "map[7001 established 0 disconnected:10 7002 rejected 8 :3 7003 rejected 4 :1 7004 incomplete 0 :2]"; fmt.Sprint(got) != want {
				t.Errorf("%s without %s: %v", name, without, got)
			}
		}
	}
}

func TestAMissingStepIsNeverFilledIn(t *testing.T) {
	events := timelinetest.Scenario(t, recordings[1])
	property.Check(t, func(t *rapid.T) {
		gone := rapid.IntRange(0, len(events)-1).Draw(t, "event")
		type mark struct {
			time time.Duration
			kind event.Kind
		}
		left, rest := map[mark]int{}, slices.Delete(slices.Clone(events), gone, gone+1)
		for _, e := range rest {
			left[mark{e.Time, e.Kind}]++
		}
		for _, c := range build(rest).Connections {
			for _, e := range c.Ends() {
				for _, s := range e.Steps {
					left[mark{s.Time, s.Trace}]--
					if left[mark{s.Time, s.Trace}] < 0 {
						t.Fatalf("connection %d has %v without an event of its own", c.ID, s)
					}
				}
			}
		}
	})
}

func TestAnExcerptNeverContradictsTheWhole(t *testing.T) {
	events := timelinetest.Scenario(t, recordings[0])
	whole := map[string]Outcome{}
	for _, c := range build(events).Connections {
		whole[c.Client.String()] = c.Outcome
	}
	property.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(events)).Draw(t, "from")
		seen := map[string]bool{}
		for _, c := range build(events[from:rapid.IntRange(from, len(events)).Draw(t, "to")]).Connections {
			c.Ladder()
			client := c.Client.String()
			if !c.Client.IsValid() {
				continue
			}
			if outcome, known := whole[client]; !known || seen[client] || c.Outcome != Incomplete && c.Outcome != outcome {
				t.Fatalf("%s is %s; in the whole %v, %s; seen before: %v", client, c.Outcome, known, outcome, seen[client])
			}
			seen[client] = true
		}
	})
}

func TestBothEndsMergeWhateverTheirClocks(t *testing.T) {
	client, server := timelinetest.Scenario(t, "reply-lost.client.txt"), timelinetest.Scenario(t, "reply-lost.server.txt")
	property.Check(t, func(t *rapid.T) {
		ahead, moved := time.Duration(rapid.Int64Range(-50e9, 1e15).Draw(t, "ahead")), slices.Clone(server)
		for i := range moved {
			moved[i].Time += ahead
		}
		arrangements := [][][]event.Event{{client, moved}, {moved, client}, {slices.Concat(client, moved)}, {slices.Concat(moved, client)}}
		connections := build(arrangements[rapid.IntRange(0, 3).Draw(t, "arrangement")]...).Connections
		if len(connections) != 1 {
			t.Fatalf("%d connections", len(connections))
		}
		c := connections[0]
		if drops := fmt.Sprint(c.Drops()); drops != "[{REP server 1}]" || (c.ClockOffset().V-ahead).Abs() > 2*time.Millisecond {
			t.Fatalf("drops %s, offset %v", drops, c.ClockOffset())
		}
	})
}

func TestLiveAgreesWithAFileAndForgets(t *testing.T) {
	for _, name := range append([]string{"loopback.txt", "black-hole.client.txt", "no-listener.server.txt", "iwarp-loopback.txt"}, recordings...) {
		var got, want []string
		line := func(c *Connection) string { return fmt.Sprint(c.Client, c.Outcome, c.RejectReason) }
		live := Live{Resolved: func(c *Connection) { got = append(got, line(c)) }}
		events := timelinetest.Scenario(t, name)
		for i := range events {
			live.Advance(events[i].Time)
			live.Add(&events[i])
		}
		live.Advance(events[len(events)-1].Time + settleTime)
		live.Advance(events[len(events)-1].Time + 2*lingerTime)
		for _, c := range build(events).Connections {
			want = append(want, line(c))
		}
		slices.Sort(got)
		slices.Sort(want)
		tr := live.tracker
		if held := live.Tracked() + len(tr.byLocal) + len(tr.byRemote) + len(tr.byAddress) + len(tr.byIdentity) + len(tr.byCMID); held != 0 || !slices.Equal(got, want) {
			t.Errorf("%s: %d still held\n got %v\nwant %v", name, held, got, want)
		}
	}
}

func TestLiveReportsALaterBreak(t *testing.T) {
	var calls []string
	live := Live{
		Resolved: func(c *Connection) { calls = append(calls, fmt.Sprint(c.ID, " ", c.Ending)) },
		Broke:    func(c *Connection) { calls = append(calls, fmt.Sprint(c.ID, " broke: ", c.Ending)) },
	}
	for _, e := range timelinetest.Scenario(t, "peer-lost.client.txt") {
		live.Advance(e.Time)
		live.Add(&e)
	}
	live.Finish()
	if !slices.Equal(calls, []string{"1 open", "1 broke: disconnect-unanswered"}) {
		t.Error(calls)
	}
}

func FuzzExplain(f *testing.F) {
	for _, name := range []string{"scenarios/loopback.txt", "scenarios/nfs-outage.client.txt", "layouts/no-prefix.txt", "scenarios/all.client.pcap"} {
		f.Add(eventtest.Bytes(f, name), uint16(5000))
	}
	f.Fuzz(func(_ *testing.T, data []byte, split uint16) {
		var b Builder
		live, mads := Live{Resolved: func(*Connection) {}}, mad.Tracker{Done: new(mad.Totals).Add}
		for _, part := range [][]byte{data, data[min(int(split), len(data)):]} {
			b.Begin("")
			_, _ = input.Read(bytes.NewReader(part), func(e *event.Event) {
				b.Add(e)
				mads.Add(e)
				if e.Packet == nil && e.Time != event.NoTime {
					live.Add(e)
					live.Advance(e.Time)
				}
			})
		}
		live.Finish()
		mads.Finish()
		for _, c := range b.Finish().Connections {
			c.Ladder()
			c.Start()
		}
	})
}
