package doctor

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"rdmascope/internal/snapshot"
)

// path is where the kernel would send a packet.
type path struct {
	route snapshot.Route
	// hops has several entries on a multipath route.
	hops []snapshot.NextHop
	net  *snapshot.Network
}

// flow is what a route is looked up for. The source and the interface are optional.
type flow struct {
	src, dst netip.Addr
	out      snapshot.Interface
}

// lookup follows the policy rules and tables as net/core/fib_rules.c does, for a packet without a mark.
func lookup(n *snapshot.Network, f flow) (path, bool) {
	rules := filter(n.Rules, func(r snapshot.RoutingRule) bool { return r.IPv6 == f.dst.Is6() })
	if len(rules) == 0 {
		rules = []snapshot.RoutingRule{{Action: unix.FR_ACT_TO_TBL, Table: unix.RT_TABLE_LOCAL}, {Action: unix.FR_ACT_TO_TBL, Table: unix.RT_TABLE_MAIN}}
	}
	slices.SortStableFunc(rules, func(a, b snapshot.RoutingRule) int { return cmp.Compare(a.Priority, b.Priority) })
	for _, rule := range rules {
		if rule.VRF {
			master, _ := n.Interface(f.out.Master)
			rule.Table = master.VRFTable.V
		}
		if rule.Narrower || f.matches(rule) == rule.Invert {
			continue
		}
		if rule.Action >= unix.FR_ACT_BLACKHOLE {
			return path{}, false
		}
		if p, ok := lookupTable(n, rule.Table, f); ok && rule.Action == unix.FR_ACT_TO_TBL && p.route.Type != unix.RTN_THROW {
			return p, p.route.Type == unix.RTN_UNICAST || p.local()
		}
	}
	return path{}, false
}

func (f flow) matches(r snapshot.RoutingRule) bool {
	return (r.Src.Bits() <= 0 || r.Src.Contains(f.src)) && (r.Dst.Bits() <= 0 || r.Dst.Contains(f.dst)) &&
		(r.In == "" || r.In == "lo") && (r.Out == "" || r.Out == f.out.Name) && r.Mark == 0
}

func lookupTable(n *snapshot.Network, table uint32, f flow) (best path, found bool) {
	for _, route := range n.Routes {
		if route.Table != table || !route.Dst.Contains(f.dst) {
			continue
		}
		hops := route.NextHops
		if f.out.Index != 0 && route.Type == unix.RTN_UNICAST {
			if hops = filter(hops, func(h snapshot.NextHop) bool { return h.Interface == f.out.Index }); len(hops) == 0 {
				continue
			}
		}
		if longer := route.Dst.Bits() - best.route.Dst.Bits(); !found || longer > 0 || longer == 0 && route.Metric < best.route.Metric {
			best, found = path{route, hops, n}, true
		}
	}
	return best, found
}

func (p path) local() bool { return p.route.Type == unix.RTN_LOCAL }

func (p path) routed() bool { return len(p.hops) > 0 && p.hops[0].Gateway.IsValid() }

func (p path) interfaces() []string {
	return distinct(each(p.hops, func(h snapshot.NextHop) string {
		i, _ := p.net.Interface(h.Interface)
		return i.Name
	}))
}

func (p path) String() string {
	text := "route " + p.route.Dst.String()
	if p.routed() {
		text += " via " + p.hops[0].Gateway.String()
	}
	return fmt.Sprintf("%s dev %s, table %d", text, list(p.interfaces()), p.route.Table)
}

func interfaceNamed(n *snapshot.Network, name string) (snapshot.Interface, bool) {
	if n != nil {
		if i := slices.IndexFunc(n.Interfaces, func(i snapshot.Interface) bool { return i.Name == name }); i >= 0 {
			return n.Interfaces[i], true
		}
	}
	return snapshot.Interface{}, false
}

// prefixesOf lists an interface's addresses, except link-local IPv6 ones.
func prefixesOf(n *snapshot.Network, i snapshot.Interface) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, a := range n.Addresses {
		if a.Interface == i.Index && !isLinkLocal(a.Prefix.Addr()) {
			prefixes = append(prefixes, a.Prefix)
		}
	}
	return prefixes
}

func isLinkLocal(addr netip.Addr) bool { return plain(addr).Is6() && addr.IsLinkLocalUnicast() }

// outlet is an interface that RDMA traffic can leave by.
type outlet struct {
	snapshot.Interface
	port *port
}

// outlets lists the interfaces of n that the ports have GIDs or IPoIB on. In another namespace they are matched by address.
func (h *host) outlets(n *snapshot.Network) []outlet {
	var all []outlet
	for _, p := range h.ports {
		for _, i := range n.Interfaces {
			carries := slices.Contains(p.netdevs(), i.Name)
			if n != h.Network {
				carries = slices.ContainsFunc(prefixesOf(n, i), func(a netip.Prefix) bool { return p.gidOf(a.Addr()).OK }) ||
					slices.Contains(p.ipoibInterfaces(n), i.Name)
			}
			if carries {
				all = append(all, outlet{i, p})
			}
		}
	}
	return all
}
