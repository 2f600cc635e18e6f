package doctor

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// exam is one run of Examine.
type exam struct {
	Options
	hosts []*host
	// owners says which hosts have an address. Private ones can be on many.
	owners map[netip.Addr][]*host

	rule         *Rule
	observations []*observation
	gaps         []Gap
	connections  []Connection
}

// observation is a finding about one subject, before those alike are merged.
type observation struct {
	id       ID
	severity Severity
	subject  string
	summary  string
	evidence []string
	fix      Fix
	// variant keeps observations of one ID apart that one sentence cannot cover.
	variant string
	// What it is about, as far as is known. A cause explains only what agrees with it in these.
	device string
	peer   netip.Addr
	pid    uint32

	host  *host
	rule  *Rule
	cause *observation
}

func newExam(snapshots []*snapshot.Snapshot, options Options) *exam {
	e := &exam{Options: options, owners: map[netip.Addr][]*host{}}
	e.Peer = netip.AddrPortFrom(plain(e.Peer.Addr()), e.Peer.Port())
	var histories [][]*snapshot.Snapshot
	for _, s := range snapshots {
		i := slices.IndexFunc(histories, func(history []*snapshot.Snapshot) bool { return sameHost(history[0], s) })
		if i < 0 {
			i, histories = len(histories), append(histories, nil)
		}
		histories[i] = append(histories[i], s)
	}
	named := map[string]int{}
	for _, history := range histories {
		slices.SortStableFunc(history, func(a, b *snapshot.Snapshot) int { return a.Latest().Time.Compare(b.Latest().Time) })
		h := newHost(e, history)
		if named[h.name]++; named[h.name] > 1 {
			h.name = fmt.Sprintf("%s#%d", h.name, named[h.name])
		}
		e.hosts = append(e.hosts, h)
		for _, addr := range h.addresses() {
			e.owners[addr] = appendNew(e.owners[addr], h)
		}
	}
	return e
}

// sameHost takes two network namespaces for two hosts. Across a reboot it wants more than a name, which clones share.
func sameHost(a, b *snapshot.Snapshot) bool {
	if sameBoot(a, b) {
		return a.Host.Collector == nil || b.Host.Collector == nil || a.Host.Collector.Namespaces["net"] == b.Host.Collector.Namespaces["net"]
	}
	return a.Host.Name != "" && a.Host.Name == b.Host.Name && !a.Scope.Folder && !b.Scope.Folder &&
		slices.ContainsFunc(a.Devices, func(d *snapshot.Device) bool {
			other := b.Device(d.Name)
			return other != nil && d.NodeGUID.V != 0 && other.NodeGUID == opt.Of(d.NodeGUID.V)
		})
}

func sameBoot(a, b *snapshot.Snapshot) bool {
	return a.Host.BootID != "" && a.Host.BootID == b.Host.BootID
}

// ownerOf finds the one host that has an address, as seen from another, or gives nil.
func (e *exam) ownerOf(addr netip.Addr, from *host) *host {
	switch owners := e.owners[addr]; {
	case addr.IsLoopback() || slices.Contains(owners, from):
		return from
	case len(owners) == 1 && (from == nil || from.Scope.Redaction == owners[0].Scope.Redaction):
		return owners[0]
	}
	return nil
}

// found records an observation. Its host is nil for a difference between hosts.
func (e *exam) found(h *host, o observation) {
	o.host, o.rule = h, e.rule
	e.observations = append(e.observations, &o)
}

// skip records that something could not be examined.
func (e *exam) skip(h *host, what, why string, subjects ...string) {
	i := slices.IndexFunc(e.gaps, func(g Gap) bool { return g.What == what && g.Why == why })
	if i < 0 {
		i, e.gaps = len(e.gaps), append(e.gaps, Gap{What: what, Why: why})
	}
	e.gaps[i].Subjects = appendNew(e.gaps[i].Subjects, subjects...)
	if h != nil {
		e.gaps[i].Hosts = appendNew(e.gaps[i].Hosts, h.name)
	}
}

func (e *exam) report() *Report {
	r := &Report{NotExamined: e.gaps, Connections: e.connections}
	for _, h := range e.hosts {
		r.Hosts = append(r.Hosts, HostSummary{
			Name: h.name, Kernel: h.Host.Kernel, Time: h.Latest().Time,
			Snapshots: len(h.history), Devices: len(h.Devices), Ports: len(h.ports), Window: h.window.length(),
		})
	}
	var kept, ignored []*observation
	for _, o := range e.observations {
		if slices.Contains(e.Ignore, string(o.id)) || slices.Contains(e.Ignore, o.rule.Name) {
			ignored = append(ignored, o)
		} else {
			kept = append(kept, o)
		}
	}
	e.explain(kept)
	r.Findings, r.Ignored = order(merge(kept)), len(merge(ignored))
	return r
}

// plain takes the zone and the IPv4 mapping off an address, so that it can be compared.
func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

func severityIf(condition bool, then, otherwise Severity) Severity {
	if condition {
		return then
	}
	return otherwise
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K {
	keys := make([]K, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// groups collects values by key, and remembers the order in which keys came.
type groups[K comparable, V any] struct {
	keys   []K
	values map[K][]V
}

func (g *groups[K, V]) add(key K, value V) {
	if g.values == nil {
		g.values = map[K][]V{}
	}
	if g.values[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.values[key] = append(g.values[key], value)
}

func (g *groups[K, V]) all(yield func(K, []V) bool) {
	for _, key := range g.keys {
		if !yield(key, g.values[key]) {
			return
		}
	}
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
