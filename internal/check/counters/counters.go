// Package counters is the check that the CM counters count a workload's messages, with few retries and duplicates.
package counters

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"rdmascope/internal/check"
	"rdmascope/internal/check/shared/cmcount"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

type options struct{ maxRetries, maxDuplicates uint64 }

// New returns the check.
func New() check.Check {
	o := &options{maxRetries: 10, maxDuplicates: 10}
	return check.Check{
		Name: "counters", Claim: "the CM counters count the workload, with few retries and duplicates", Run: o.run,
		Flags: func(flags *pflag.FlagSet) {
			flags.Uint64Var(&o.maxRetries, "max-retries", o.maxRetries, "counters: how far a retry counter may rise")
			flags.Uint64Var(&o.maxDuplicates, "max-duplicates", o.maxDuplicates, "counters: how far a duplicate counter may rise")
		},
	}
}

func (o *options) run(t *check.T, env *check.Env) error {
	if len(env.Ports) == 0 {
		return check.ErrNoDevice
	}
	before := cmcount.Read(env)
	if len(before) == 0 && env.OnlyIWARP() {
		return check.Skip("iWARP has no CM counters: use an InfiniBand or RoCE device")
	} else if len(before) == 0 {
		return check.Skip(`no port has CM counters: run "modprobe ib_cm", in the host's own network namespace`)
	}
	runWorkload := runBuiltIn
	if env.UserWorkload() != "" {
		runWorkload = runUsers
	}
	caused, err := runWorkload(t, env)
	if err != nil {
		return err
	}
	var after []check.PortCounters
	t.Poll(cmcount.Lag, 20*time.Millisecond, func() bool {
		after = cmcount.Read(env)
		return len(caused.least.Shortfalls(cmcount.Deltas(before, after))) == 0
	})
	t.Save("counters.before", cmcount.Format(before))
	t.Save("counters.after", cmcount.Format(after))
	o.judge(t, before, after, caused)
	return nil
}

func (o *options) judge(t *check.T, before, after []check.PortCounters, caused traffic) {
	ports := cmcount.Deltas(before, after)
	t.Fail(caused.least.Shortfalls(ports)...)
	var file []string
	compared := 0
	for i := range ports {
		p := &ports[i]
		t.Details(table(*p)...)
		file = append(file, cmcount.RootKey+"="+before[i].Root)
		for _, c := range cmcount.All() {
			if rise, read := p.Deltas[c]; read {
				compared++
				file = append(file, c.FormatDelta(rise))
				o.judgeDelta(t, p.Port, c, rise)
			} else if _, existed := before[i].Counters.Get(c.Group, c.Message); existed {
				t.Failf(fmt.Sprintf("%s on %s is still there", c, p.Port), "the counter %s on %s cannot be read any more", c, p.Port)
			}
		}
		if missing := len(cmcount.All()) - len(p.Deltas); missing > 0 {
			t.Warnf("%s lacks %s", p.Port, text.Count(missing, "CM counter"))
		}
		p.OtherTraffic = caused.sawOthers
		if caused.exact && countsMore(p.Deltas, caused.least[p.Port]) {
			p.OtherTraffic = true
			t.Warnf("other programs' traffic was seen on %s: more messages were counted than the workload caused", p.Port)
		}
	}
	t.Save("counters.delta", check.Lines(file))
	t.Measure(cmcount.Result{Counters: ports})
	t.Summarize("%s on %s: none went back, and they count the workload", text.Count(compared, "counter"), text.Count(len(ports), "port"))
}

// countsMore reports whether more messages were counted than caused, apart from resends and duplicates.
func countsMore(rise, caused cmcount.Counts) bool {
	for _, m := range snapshot.CMMessages {
		if rise[cmcount.Sent(m)]-rise[cmcount.Resent(m)] > caused[cmcount.Sent(m)] ||
			rise[cmcount.Received(m)]-rise[cmcount.Duplicates(m)] > caused[cmcount.Received(m)] {
			return true
		}
	}
	return false
}

func (o *options) judgeDelta(t *check.T, port string, c cmcount.Counter, rise int64) {
	failAbove := func(limit uint64, what, flag string) {
		if uint64(rise) > limit {
			t.Failf(fmt.Sprintf("%s on %s rises by at most %d (%s)", c, port, limit, flag),
				"%s counted too many %s: %s, but %s is %d", port, what, c.FormatDelta(rise), flag, limit)
		}
	}
	switch {
	case rise < 0:
		t.Failf(fmt.Sprintf("%s on %s does not go back", c, port), "a counter of %s went back: %s", port, c.FormatDelta(rise))
	case c.Group == snapshot.CMTxRetries:
		failAbove(o.maxRetries, "retries", "--max-retries")
	case c.Group == snapshot.CMRxDuplicates:
		failAbove(o.maxDuplicates, "duplicates", "--max-duplicates")
	}
}

// table has a line for each message, with its four groups.
func table(p cmcount.PortDeltas) []string {
	table := text.Table{Header: []string{p.Port + ":"}}
	for _, message := range snapshot.CMMessages {
		row := make([]string, len(snapshot.CMGroups))
		for i, group := range snapshot.CMGroups {
			c := cmcount.Counter{Group: group, Message: message}
			if rise, read := p.Deltas[c]; read {
				row[i] = c.FormatDelta(rise)
			}
		}
		table.Add(row...)
	}
	var out strings.Builder
	_ = table.Write(&out, text.Style{}) // a Builder does not fail
	return strings.Split(strings.TrimSpace(out.String()), "\n")
}
