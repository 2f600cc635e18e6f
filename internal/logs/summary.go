package logs

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/message"
)

// Summary is what some logs say, with like errors gathered.
type Summary struct {
	// Errors are in order of their first entries. Aftermath is the flushes and disconnects that only follow an error.
	Errors, Aftermath []*Group
	// ByTime is set if that order is by time stamps, and not by the order of files and lines.
	ByTime bool
}

// Group is the entries with one code.
type Group struct {
	First Entry
	Count int
	// These hold each value once, in the order of the log.
	Hosts, Devices, Peers []string
	VendorErrors          []uint32
	// Truncated is set if those lists lack values, because the logs name more than maxDistinct.
	Truncated bool
	// Causes are all that are likely, those with evidence in the logs first.
	Causes []*finding.Finding

	evidence map[finding.ID][]string
	untimed  bool
	// onlyProbes is set while every entry is a test for a feature.
	onlyProbes bool
	seen       map[fact]bool
}

// fact is one value of one of a group's lists.
type fact struct {
	list   factList
	name   string
	number uint32
}

type factList uint8

const (
	hostList factList = iota
	deviceList
	peerList
	vendorErrorList
)

// Limits on what is kept of a log of any size. maxDistinct is for the lists of all groups together, and is far above
// the size of any cluster. Entries beyond maxGroups are counted together.
const maxDistinct, maxGroups = 200_000, 1000

type tally struct {
	groups []*Group
	byCode map[Code]*Group
	// distinct counts the values in the lists of all groups.
	distinct int
	// aboutRDMA is set once there is an entry that is certainly about RDMA.
	aboutRDMA bool
}

func (t *tally) count() (n int) {
	for _, g := range t.groups {
		if t.aboutRDMA {
			n += g.Count
		}
	}
	return n
}

// isNew reports whether a group lacks a value and has room for it, and if so remembers it.
func (t *tally) isNew(g *Group, f fact) bool {
	if g.seen[f] {
		return false
	}
	if t.distinct >= maxDistinct {
		g.Truncated = true
		return false
	}
	t.distinct++
	f.name = strings.Clone(f.name)
	g.seen[f] = true
	return true
}

// include adds a name to one of a group's lists. It copies the name, which is part of a line of any length.
func (t *tally) include(g *Group, list factList, names []string, name string) []string {
	if name == "" || !t.isNew(g, fact{list: list, name: name}) {
		return names
	}
	return append(names, strings.Clone(name))
}

func (t *tally) add(e Entry) {
	if t.byCode == nil {
		t.byCode = map[Code]*Group{}
	}
	if t.byCode[e.Code] == nil && len(t.groups) >= maxGroups {
		e.Code = Code{Family: FailedCall, Subject: "something else"}
	}
	g := t.byCode[e.Code]
	if g == nil {
		g = &Group{First: e, evidence: map[finding.ID][]string{}, seen: map[fact]bool{}, onlyProbes: true}
		t.byCode[e.Code], t.groups = g, append(t.groups, g)
	}
	g.untimed = g.untimed || e.Time.IsZero()
	if !g.untimed && e.Time.Before(g.First.Time) {
		g.First = e
	}
	g.Count++
	g.onlyProbes = g.onlyProbes && e.isProbe()
	g.Hosts = t.include(g, hostList, g.Hosts, e.Host)
	g.Devices = t.include(g, deviceList, g.Devices, e.Device)
	g.Peers = t.include(g, peerList, g.Peers, e.Peer)
	if n, ok := e.VendorError.Get(); ok && t.isNew(g, fact{list: vendorErrorList, number: n}) {
		g.VendorErrors = append(g.VendorErrors, n)
	}
	if evidence := gidEvidence(e); evidence != "" && g.evidence[finding.GIDWrong] == nil {
		g.evidence[finding.GIDWrong] = []string{evidence}
	}
	// NFS, NVMe and SPDK say these over TCP too.
	t.aboutRDMA = t.aboutRDMA || !slices.Contains([]string{string(message.NotResponding), string(message.ErrorRecovery), string(message.QueueFailed)}, e.Code.Subject)
}

// gidEvidence is about GIDs that cannot reach each other. A link-local pair is normal on InfiniBand, where NCCL prints none.
func gidEvidence(e Entry) string {
	local, remote := e.LocalGID, e.RemoteGID
	linkLocal := func(gid netip.Addr) bool { return !gid.Is4In6() && gid.IsLinkLocalUnicast() }
	switch {
	case !local.IsValid() || !remote.IsValid():
		return ""
	case local.IsUnspecified() || remote.IsUnspecified():
		return fmt.Sprintf("%s:%d has a GID of all zeros, as an empty entry of the table has", e.File, e.Line)
	case local.Is4In6() != remote.Is4In6() || linkLocal(local) != linkLocal(remote):
		return fmt.Sprintf("%s:%d pairs GIDs of different kinds, %s and %s", e.File, e.Line, local, remote)
	case linkLocal(local) && e.Code.Family == Completion:
		return fmt.Sprintf("%s:%d has link-local GIDs, which work only if no router lies between the hosts", e.File, e.Line)
	}
	return ""
}

// Finish gives nil if the logs had no RDMA error.
func (r *Reader) Finish() *Summary {
	if r.Found() == 0 {
		return nil
	}
	s := &Summary{}
	for _, g := range r.tally.groups {
		if g.First.Code.isAftermath() {
			s.Aftermath = append(s.Aftermath, g)
			continue
		}
		r.tally.gatherEvidence(g)
		g.Causes, s.Errors = weigh(g.First.Code, g.First.Peer, g.evidence), append(s.Errors, g)
	}
	s.ByTime = len(s.Errors) > 0 && !slices.ContainsFunc(s.Errors, func(g *Group) bool { return g.untimed })
	if s.ByTime {
		slices.SortStableFunc(s.Errors, func(a, b *Group) int { return a.First.Time.Compare(b.First.Time) })
	}
	return s
}

// gatherEvidence looks for what the other errors, or many of the same, say about a group's causes.
func (t *tally) gatherEvidence(g *Group) {
	if len(g.Hosts) > 1 && len(g.Peers) == 1 && !g.Truncated {
		g.evidence[finding.PeerGone] = []string{fmt.Sprintf("%d hosts report it, and %s is the only peer that they name", len(g.Hosts), g.Peers[0])}
	}
	for code, explains := range map[Code]finding.ID{
		{Family: AsyncEvent, Number: asyncPortError}: finding.LinkFlapping, {Family: AsyncEvent, Number: asyncGIDChange}: finding.GIDWrong,
		{Family: AsyncEvent, Number: asyncDeviceFatal}: finding.PeerGone, {Family: Completion, Number: int(ib.WCRemoteAccess)}: finding.PeerGone,
	} {
		if other := t.byCode[code]; other != nil && other != g {
			g.evidence[explains] = append(g.evidence[explains], fmt.Sprintf("%s:%d has %s", other.First.File, other.First.Line, code))
		}
	}
}
