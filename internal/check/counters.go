package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/check/baseline"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/workload/agent"
	"rdmascope/internal/workload/scenario"
)

// countingLag is how long the kernel gets to count a message, which it does when the send has completed.
const countingLag = 2 * time.Second

type counter struct{ group, message string }

func (c counter) String() string { return c.group + "." + c.message }

func (c counter) delta(rise int64) string { return fmt.Sprintf("%s.delta=%d", c, rise) }

// MarshalText lets a counter be a JSON key.
func (c counter) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

func allCounters() (all []counter) {
	for _, group := range snapshot.CMGroups {
		for _, message := range snapshot.CMMessages {
			all = append(all, counter{group, message})
		}
	}
	return all
}

// counts holds a number for each counter that has one.
type counts map[counter]int64

func (c counts) add(group string, messages ...string) {
	for _, message := range messages {
		c[counter{group, message}]++
	}
}

// exchanged is for messages with both ends on the port.
func (c counts) exchanged(messages ...string) {
	c.add(snapshot.CMTxMsgs, messages...)
	c.add(snapshot.CMRxMsgs, messages...)
}

// PortDeltas is how far a port's counters rose.
type PortDeltas struct {
	Port   string `json:"port"`
	Deltas counts `json:"deltas"`
	// OtherTraffic is set if other programs' messages were counted too.
	OtherTraffic bool `json:"other_traffic"`
}

// table has a line for each message, with its four groups.
func (p PortDeltas) table() []string {
	table := text.Table{Header: []string{p.Port + ":"}}
	for _, message := range snapshot.CMMessages {
		row := make([]string, len(snapshot.CMGroups))
		for i, group := range snapshot.CMGroups {
			if rise, read := p.Deltas[counter{group, message}]; read {
				row[i] = counter{group, message}.delta(rise)
			}
		}
		table.Add(row...)
	}
	var out strings.Builder
	_ = table.Write(&out, text.Style{}) // a Builder does not fail
	return strings.Split(strings.TrimSpace(out.String()), "\n")
}

func (t *trial) readCounters() (readings []baseline.PortCounters) {
	for _, p := range t.ports {
		if values, root, err := sys.CMCounters(p.device, p.number); err == nil {
			readings = append(readings, baseline.PortCounters{Port: p.String(), Root: root, Counters: values})
		}
	}
	return readings
}

// deltas has no entry for a counter that was not read both times.
func deltas(before, after []baseline.PortCounters) (ports []PortDeltas) {
	for _, old := range before {
		rise := counts{}
		if i := slices.IndexFunc(after, func(p baseline.PortCounters) bool { return p.Port == old.Port }); i >= 0 {
			for _, c := range old.Counters {
				if now, ok := after[i].Counters.Get(c.Group, c.Name); ok && c.Value.OK {
					rise[counter{c.Group, c.Name}] = int64(now - c.Value.V)
				}
			}
		}
		ports = append(ports, PortDeltas{Port: old.Port, Deltas: rise})
	}
	return ports
}

func total(ports []PortDeltas) counts {
	sum := counts{}
	for _, p := range ports {
		for c, n := range p.Deltas {
			sum[c] += n
		}
	}
	return sum
}

// anyPort is for messages whose port is not known.
const anyPort = "all ports together"

// caused is what a workload must have added to the counters, by port.
type caused map[string]counts

func (c caused) on(port string) counts {
	if c[port] == nil {
		c[port] = counts{}
	}
	return c[port]
}

func checkCounters(t *trial) error {
	if len(t.ports) == 0 {
		return noDevice
	}
	before := t.readCounters()
	if len(before) == 0 {
		if !slices.ContainsFunc(t.ports, func(p port) bool { return !p.isIWARP() }) {
			return skip("iWARP has no CM counters: use an InfiniBand or RoCE device")
		}
		return skip(`no port has CM counters: run "modprobe ib_cm", in the host's own network namespace`)
	}
	count := t.countBuiltIn
	if t.userWorkload() != "" {
		count = t.countUsers
	}
	least, err := count()
	if err != nil {
		return err
	}
	after := t.readCounters()
	for deadline := time.Now().Add(countingLag); len(shortfalls(deltas(before, after), least)) > 0 && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		after = t.readCounters()
	}
	t.save("counters.before", baseline.FormatCounters(before))
	t.save("counters.after", baseline.FormatCounters(after))
	t.judgeCounters(before, after, least)
	return nil
}

func (t *trial) countBuiltIn() (caused, error) {
	routes, err := t.routes(true)
	if err != nil {
		return nil, err
	}
	routes = slices.DeleteFunc(routes, func(r route) bool { return r.site.isIWARP() })
	least := caused{}
	err = t.withAgent(func(child *agent.Child) error {
		made, err := t.connectAll(child, routes, connectionsEach)
		for i, c := range made {
			p := port{device: c.Device, number: c.Port}
			if slices.ContainsFunc(t.ports, func(known port) bool { return known.device == c.Device && known.isIWARP() }) {
				continue
			}
			if t.Peer.IsValid() {
				least.on(p.String()).add(snapshot.CMTxMsgs, "req", "rtu", "dreq")
				least.on(p.String()).add(snapshot.CMRxMsgs, "rep", "drep")
				continue
			}
			first := least[p.String()] == nil
			least.on(p.String()).exchanged("req", "rep", "rtu", "dreq", "drep")
			if first && err == nil {
				err = t.countRarerMessages(child, routes[i%len(routes)].site, least.on(p.String()))
			}
		}
		return err
	})
	if err == nil && len(least) == 0 {
		return nil, skip("the workload can only use iWARP, which has no CM counters: bring up an InfiniBand or RoCE port")
	}
	return least, err
}

// countRarerMessages moves the counters that a good connection does not.
func (t *trial) countRarerMessages(child *agent.Child, s site, least counts) error {
	least.exchanged("req", "rej", "sidr_req", "sidr_rep")
	if err := t.play(child, scenario.NoListener, s); err != nil {
		return err
	}
	return t.play(child, scenario.DatagramLookup, s)
}

func (t *trial) countUsers() (caused, error) {
	tr, err := t.runUsers(t.userWorkload(), "workload")
	least := caused{}
	if err != nil || tr == nil {
		return least, err
	}
	for _, c := range tr.ours {
		if c.Outcome != conn.Established || tr.standardFor(c, conn.Client).iwarp {
			continue
		}
		toServer, toClient := []string{"req", "rtu"}, []string{"rep"}
		if c.IsLookup() {
			toServer, toClient = []string{"sidr_req"}, []string{"sidr_rep"}
		}
		if c.ClientEnd != nil {
			least.on(anyPort).add(snapshot.CMTxMsgs, toServer...)
			least.on(anyPort).add(snapshot.CMRxMsgs, toClient...)
		}
		if c.ServerEnd != nil {
			least.on(anyPort).add(snapshot.CMRxMsgs, toServer...)
			least.on(anyPort).add(snapshot.CMTxMsgs, toClient...)
		}
	}
	if len(least) == 0 {
		return nil, skip("the workload connected only over iWARP, which has no CM counters")
	}
	if others := tr.others(); others > 0 {
		t.warnf("other programs' traffic was seen, and is in the deltas: %s", text.Count(others, "connection"))
		t.sawOthers = true
	}
	return least, nil
}

func shortfalls(ports []PortDeltas, least caused) (problems []Problem) {
	rises := caused{anyPort: total(ports)}
	for _, p := range ports {
		rises[p.Port] = p.Deltas
	}
	for _, port := range slices.Sorted(maps.Keys(least)) {
		for _, c := range allCounters() {
			rise, read := rises[port][c]
			if want := least[port][c]; rise < want && want > 0 {
				seen := c.delta(rise)
				if !read {
					seen = "there is no such counter"
				}
				problems = append(problems, Problem{Expected: fmt.Sprintf("%s on %s rises by the %d that the workload caused", c, port, want), Seen: seen})
			}
		}
	}
	return problems
}

func (t *trial) judgeCounters(before, after []baseline.PortCounters, least caused) {
	t.Counters = deltas(before, after)
	t.Problems = append(t.Problems, shortfalls(t.Counters, least)...)
	var everyDelta []string
	for i := range t.Counters {
		p := &t.Counters[i]
		t.Details = append(t.Details, p.table()...)
		everyDelta = append(everyDelta, "counter_root="+before[i].Root)
		for _, c := range allCounters() {
			rise, read := p.Deltas[c]
			if _, was := before[i].Counters.Get(c.group, c.message); !read && was {
				t.failf(fmt.Sprintf("%s on %s is still there", c, p.Port), "it cannot be read any more")
			}
			if !read {
				continue
			}
			everyDelta = append(everyDelta, c.delta(rise))
			t.judgeDelta(p.Port, c, rise)
			p.OtherTraffic = p.OtherTraffic || t.sawOthers || t.userWorkload() == "" && firstTimes(p.Deltas, c) > least[p.Port][c]
		}
		if missing := len(allCounters()) - len(p.Deltas); missing > 0 {
			t.warnf("%s lacks %s", p.Port, text.Count(missing, "CM counter"))
		}
		if p.OtherTraffic && !t.sawOthers {
			t.warnf("other programs' traffic was seen on %s: more messages were counted than the workload caused", p.Port)
		}
	}
	t.save("counters.delta", lines(everyDelta))
	t.Summary = fmt.Sprintf("%s on %s: none went back, and they count the workload",
		text.Count(len(everyDelta)-len(t.Counters), "counter"), text.Count(len(t.Counters), "port"))
}

// firstTimes is how many messages a counter counted that were no repeats.
func firstTimes(rise counts, c counter) int64 {
	switch c.group {
	case snapshot.CMTxMsgs:
		return rise[c] - rise[counter{snapshot.CMTxRetries, c.message}]
	case snapshot.CMRxMsgs:
		return rise[c] - rise[counter{snapshot.CMRxDuplicates, c.message}]
	}
	return 0
}

func (t *trial) judgeDelta(port string, c counter, rise int64) {
	limit, flag := t.MaxRetries, "--max-retries"
	if c.group == snapshot.CMRxDuplicates {
		limit, flag = t.MaxDuplicates, "--max-duplicates"
	}
	switch {
	case rise < 0:
		t.failf(fmt.Sprintf("%s on %s does not go back", c, port), "%s", c.delta(rise))
	case (c.group == snapshot.CMTxRetries || c.group == snapshot.CMRxDuplicates) && uint64(rise) > limit:
		t.failf(fmt.Sprintf("%s on %s rises by at most %d (%s)", c, port, limit, flag), "%s", c.delta(rise))
	}
}
