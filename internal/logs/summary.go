package logs

import (
	"fmt"
	"net/netip"
	"slices"

	"rdmascope/internal/ib"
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
	// These hold the first maxDistinct values.
	Hosts, Devices, Peers []string
	VendorErrors          []uint32
	// Causes are all that are likely, those with evidence in the logs first.
	Causes []Cause

	evidence map[*cause][]string
	untimed  bool
}

// Limits on what is kept of a log of any size. Entries beyond maxGroups are counted together.
const maxDistinct, maxGroups = 256, 1000

type tally struct {
	groups []*Group
	byCode map[Code]*Group
	// solid is set once there is an entry that is about RDMA for certain.
	solid bool
}

func (t *tally) count() (n int) {
	for _, g := range t.groups {
		if t.solid {
			n += g.Count
		}
	}
	return n
}

func include[T comparable](set []T, value T, present bool) []T {
	if !present || len(set) >= maxDistinct || slices.Contains(set, value) {
		return set
	}
	return append(set, value)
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
		g = &Group{First: e, evidence: map[*cause][]string{}}
		t.byCode[e.Code], t.groups = g, append(t.groups, g)
	}
	if g.untimed = g.untimed || e.Time.IsZero(); !g.untimed && e.Time.Before(g.First.Time) {
		g.First = e
	}
	g.Count++
	g.Hosts, g.Devices, g.Peers = include(g.Hosts, e.Host, e.Host != ""), include(g.Devices, e.Device, e.Device != ""), include(g.Peers, e.Peer, e.Peer != "")
	g.VendorErrors = include(g.VendorErrors, e.VendorError.V, e.VendorError.OK)
	if evidence := gidEvidence(e); evidence != "" && g.evidence[wrongGID] == nil {
		g.evidence[wrongGID] = []string{evidence}
	}
	// NFS, NVMe and SPDK say these over TCP too.
	t.solid = t.solid || !slices.Contains([]string{notResponding, errorRecovery, queueFailed}, e.Code.Subject)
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
		r.tally.crossExamine(g)
		g.Causes, s.Errors = weigh(g.First.Code, g.First.Peer, g.evidence), append(s.Errors, g)
	}
	if s.ByTime = len(s.Errors) > 0 && !slices.ContainsFunc(s.Errors, func(g *Group) bool { return g.untimed }); s.ByTime {
		slices.SortStableFunc(s.Errors, func(a, b *Group) int { return a.First.Time.Compare(b.First.Time) })
	}
	return s
}

// crossExamine looks for what the other errors, or many of the same, say about a group's causes.
func (t *tally) crossExamine(g *Group) {
	if len(g.Hosts) > 1 && len(g.Peers) == 1 {
		g.evidence[peerGone] = []string{fmt.Sprintf("%d hosts report it, and %s is the only peer that they name", len(g.Hosts), g.Peers[0])}
	}
	for code, explains := range map[Code]*cause{
		{Family: AsyncEvent, Number: asyncPortError}: linkDown, {Family: AsyncEvent, Number: asyncGIDChange}: wrongGID,
		{Family: AsyncEvent, Number: asyncDeviceFatal}: peerGone, {Family: Completion, Number: int(ib.WCRemoteAccess)}: peerGone,
	} {
		if other := t.byCode[code]; other != nil && other != g {
			g.evidence[explains] = append(g.evidence[explains], fmt.Sprintf("%s:%d has %s", other.First.File, other.First.Line, code))
		}
	}
}
