package netdev

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"rdmascope/internal/linux/nlattr"
	"rdmascope/internal/opt"
)

// State is a network namespace's interfaces, addresses, routes, rules and neighbours.
type State struct {
	Interfaces []Interface `json:"interfaces"`
	Addresses  []Address   `json:"addresses"`
	Routes     []Route     `json:"routes"`
	Rules      []Rule      `json:"rules"`
	Neighbours []Neighbour `json:"neighbours"`
}

// HardwareAddr is a link-layer address, written with colons.
type HardwareAddr string

// Bytes decodes it.
func (a HardwareAddr) Bytes() []byte {
	b, _ := hex.DecodeString(strings.ReplaceAll(string(a), ":", ""))
	return b
}

// Interface is a netdev.
type Interface struct {
	Index uint32 `json:"index"`
	Name  string `json:"name"`
	// Kind is vlan, bond, dummy, ipoib and so on; it is empty for a plain adapter.
	Kind    string       `json:"kind,omitempty"`
	Address HardwareAddr `json:"address,omitempty"`
	MTU     uint32       `json:"mtu"`
	Up      bool         `json:"up"`
	Carrier bool         `json:"carrier"`
	// Master is the index of its bond, bridge or VRF; Lower that of the interface that it is made from.
	Master         uint32            `json:"master,omitempty"`
	Lower          uint32            `json:"lower,omitempty"`
	VLAN           opt.Value[uint16] `json:"vlan,omitzero"`
	VRFTable       opt.Value[uint32] `json:"vrf_table,omitzero"`
	CarrierChanges opt.Value[uint32] `json:"carrier_changes,omitzero"`
}

// Address is an interface's IP address, with the length of its subnet's prefix.
type Address struct {
	Interface uint32       `json:"interface"`
	Prefix    netip.Prefix `json:"prefix"`
	Scope     uint8        `json:"scope,omitempty"`
	// Flags are IFA_F_*.
	Flags uint8 `json:"flags,omitempty"`
}

// Route is an entry of a routing table.
type Route struct {
	Table uint32 `json:"table"`
	// Type is RTN_*: 1 unicast, 2 local, 6 blackhole, 7 unreachable.
	Type     uint8        `json:"type"`
	Dst      netip.Prefix `json:"dst"`
	Source   netip.Addr   `json:"source,omitzero"`
	Metric   uint32       `json:"metric,omitempty"`
	MTU      uint32       `json:"mtu,omitempty"`
	NextHops []NextHop    `json:"next_hops,omitempty"`
}

// NextHop is where a route leads.
type NextHop struct {
	Interface uint32     `json:"interface"`
	Gateway   netip.Addr `json:"gateway,omitzero"`
}

// Rule is a policy routing rule.
type Rule struct {
	IPv6     bool   `json:"ipv6,omitempty"`
	Priority uint32 `json:"priority"`
	// Action is FR_ACT_*: 1 looks up Table.
	Action uint8        `json:"action"`
	Table  uint32       `json:"table,omitempty"`
	Invert bool         `json:"invert,omitempty"`
	Src    netip.Prefix `json:"src,omitzero"`
	Dst    netip.Prefix `json:"dst,omitzero"`
	In     string       `json:"iif,omitempty"`
	Out    string       `json:"oif,omitempty"`
	Mark   uint32       `json:"mark,omitempty"`
	// VRF marks the rule that looks up the table of the packet's VRF.
	VRF bool `json:"l3mdev,omitempty"`
	// Narrower means that it has further conditions, such as ports or a user, which are not recorded.
	Narrower bool `json:"narrower,omitempty"`
}

// Neighbour is an ARP or neighbour discovery entry.
type Neighbour struct {
	Interface uint32       `json:"interface"`
	Addr      netip.Addr   `json:"addr"`
	Address   HardwareAddr `json:"address,omitempty"`
	// State is NUD_*.
	State uint16 `json:"state"`
}

// Failed reports whether the neighbour did not answer.
func (n Neighbour) Failed() bool { return n.State&unix.NUD_FAILED != 0 }

// Interface finds one by index.
func (s *State) Interface(index uint32) (Interface, bool) {
	for _, i := range s.Interfaces {
		if i.Index == index {
			return i, true
		}
	}
	return Interface{}, false
}

// ReadState reads the network namespace that a descriptor refers to, or ours if that is 0.
// It takes the kernel's RTNL lock, and so can block.
func ReadState(namespaceFD int) (*State, error) {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, &netlink.Config{NetNS: namespaceFD})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	s := new(State)
	for _, table := range stateTables {
		request := netlink.Header{Type: table.request, Flags: netlink.Request | netlink.Dump}
		replies, err := conn.Execute(netlink.Message{Header: request, Data: make([]byte, table.headerSize)})
		if errors.Is(err, errors.ErrUnsupported) {
			continue // a kernel without policy routing has no rules
		}
		for i := 0; err == nil && i < len(replies); i++ {
			err = table.decode(s, replies[i].Data)
		}
		if err != nil {
			return s, fmt.Errorf("read the %s: %w", table.name, err)
		}
	}
	return s, nil
}

type stateTable struct {
	name       string
	request    netlink.HeaderType
	headerSize int
	add        func(s *State, header []byte, d *netlink.AttributeDecoder)
}

var stateTables = []stateTable{
	{"interfaces", unix.RTM_GETLINK, unix.SizeofIfInfomsg, (*State).addInterface},
	{"addresses", unix.RTM_GETADDR, unix.SizeofIfAddrmsg, (*State).addAddress},
	{"routes", unix.RTM_GETROUTE, unix.SizeofRtMsg, (*State).addRoute},
	{"rules", unix.RTM_GETRULE, unix.SizeofRtMsg, (*State).addRule},
	{"neighbours", unix.RTM_GETNEIGH, unix.SizeofNdMsg, (*State).addNeighbour},
}

func (t stateTable) decode(s *State, data []byte) error {
	if len(data) < t.headerSize {
		return errors.New("short message")
	}
	d, err := netlink.NewAttributeDecoder(data[t.headerSize:])
	if err != nil {
		return err
	}
	t.add(s, data[:t.headerSize], d)
	return d.Err()
}

func isIPFamily(family byte) bool { return family == unix.AF_INET || family == unix.AF_INET6 }

func decodeAddr(d *netlink.AttributeDecoder) netip.Addr {
	addr, _ := netip.AddrFromSlice(d.Bytes())
	return addr
}

func decodeHardwareAddr(d *netlink.AttributeDecoder) HardwareAddr {
	return HardwareAddr(net.HardwareAddr(d.Bytes()).String())
}

func (s *State) addInterface(header []byte, d *netlink.AttributeDecoder) {
	flags := binary.NativeEndian.Uint32(header[8:])
	i := Interface{Index: binary.NativeEndian.Uint32(header[4:]), Up: flags&unix.IFF_UP != 0, Carrier: flags&unix.IFF_LOWER_UP != 0}
	lowerIsElsewhere := false
	for d.Next() {
		switch d.Type() {
		case unix.IFLA_IFNAME:
			i.Name = d.String()
		case unix.IFLA_ADDRESS:
			i.Address = decodeHardwareAddr(d)
		case unix.IFLA_MTU:
			i.MTU = d.Uint32()
		case unix.IFLA_MASTER:
			i.Master = d.Uint32()
		case unix.IFLA_LINK:
			i.Lower = d.Uint32()
		case unix.IFLA_LINK_NETNSID:
			lowerIsElsewhere = true
		case unix.IFLA_CARRIER_CHANGES:
			i.CarrierChanges = opt.Of(d.Uint32())
		case unix.IFLA_LINKINFO:
			nlattr.EachNested(d, i.decodeKind)
		}
	}
	if lowerIsElsewhere {
		i.Lower = 0
	}
	s.Interfaces = append(s.Interfaces, i)
}

func (i *Interface) decodeKind(d *netlink.AttributeDecoder) {
	switch d.Type() {
	case unix.IFLA_INFO_KIND:
		i.Kind = d.String()
	case unix.IFLA_INFO_DATA:
		nlattr.EachNested(d, func(d *netlink.AttributeDecoder) {
			switch {
			case i.Kind == "vlan" && d.Type() == unix.IFLA_VLAN_ID:
				i.VLAN = opt.Of(d.Uint16())
			case i.Kind == "vrf" && d.Type() == unix.IFLA_VRF_TABLE:
				i.VRFTable = opt.Of(d.Uint32())
			}
		})
	}
}

func (s *State) addAddress(header []byte, d *netlink.AttributeDecoder) {
	var addr netip.Addr
	for d.Next() {
		// On a point-to-point link IFA_ADDRESS is the peer's.
		if d.Type() == unix.IFA_LOCAL || d.Type() == unix.IFA_ADDRESS && !addr.IsValid() {
			addr = decodeAddr(d)
		}
	}
	if prefix := netip.PrefixFrom(addr, int(header[1])); isIPFamily(header[0]) && prefix.IsValid() {
		s.Addresses = append(s.Addresses, Address{binary.NativeEndian.Uint32(header[4:]), prefix, header[3], header[2]})
	}
}

func (s *State) addRoute(header []byte, d *netlink.AttributeDecoder) {
	route := Route{Table: uint32(header[4]), Type: header[7]}
	dst := netip.IPv4Unspecified()
	if header[0] == unix.AF_INET6 {
		dst = netip.IPv6Unspecified()
	}
	var hop NextHop
	for d.Next() {
		switch d.Type() {
		case unix.RTA_DST:
			dst = decodeAddr(d)
		case unix.RTA_TABLE:
			route.Table = d.Uint32()
		case unix.RTA_PREFSRC:
			route.Source = decodeAddr(d)
		case unix.RTA_PRIORITY:
			route.Metric = d.Uint32()
		case unix.RTA_METRICS:
			nlattr.EachNested(d, func(d *netlink.AttributeDecoder) {
				if d.Type() == unix.RTAX_MTU {
					route.MTU = d.Uint32()
				}
			})
		case unix.RTA_MULTIPATH:
			route.NextHops = decodeNextHops(d.Bytes())
		default:
			hop.decode(d)
		}
	}
	if hop.Interface != 0 {
		route.NextHops = append(route.NextHops, hop)
	}
	if route.Dst = netip.PrefixFrom(dst, int(header[1])); isIPFamily(header[0]) && route.Dst.IsValid() {
		s.Routes = append(s.Routes, route)
	}
}

func (h *NextHop) decode(d *netlink.AttributeDecoder) {
	switch d.Type() {
	case unix.RTA_OIF:
		h.Interface = d.Uint32()
	case unix.RTA_GATEWAY:
		h.Gateway = decodeAddr(d)
	case unix.RTA_VIA: // a gateway of the other family, after that family's number
		if via := d.Bytes(); len(via) > 2 {
			h.Gateway, _ = netip.AddrFromSlice(via[2:])
		}
	}
}

// decodeNextHops reads a run of struct rtnexthop, each followed by its attributes.
func decodeNextHops(b []byte) []NextHop {
	var hops []NextHop
	for len(b) >= unix.SizeofRtNexthop {
		size := int(binary.NativeEndian.Uint16(b))
		if size < unix.SizeofRtNexthop || size > len(b) {
			break
		}
		hop := NextHop{Interface: binary.NativeEndian.Uint32(b[4:])}
		if d, err := netlink.NewAttributeDecoder(b[unix.SizeofRtNexthop:size]); err == nil {
			for d.Next() {
				hop.decode(d)
			}
		}
		hops, b = append(hops, hop), b[size:]
	}
	return hops
}

// addRule reads a struct fib_rule_hdr and its attributes.
func (s *State) addRule(header []byte, d *netlink.AttributeDecoder) {
	rule := Rule{
		IPv6: header[0] == unix.AF_INET6, Table: uint32(header[4]), Action: header[7], Narrower: header[3] != 0,
		Invert: binary.NativeEndian.Uint32(header[8:])&unix.FIB_RULE_INVERT != 0,
	}
	for d.Next() {
		switch d.Type() {
		case unix.FRA_DST:
			rule.Dst = netip.PrefixFrom(decodeAddr(d), int(header[1]))
		case unix.FRA_SRC:
			rule.Src = netip.PrefixFrom(decodeAddr(d), int(header[2]))
		case unix.FRA_PRIORITY:
			rule.Priority = d.Uint32()
		case unix.FRA_TABLE:
			rule.Table = d.Uint32()
		case unix.FRA_IIFNAME:
			rule.In = d.String()
		case unix.FRA_OIFNAME:
			rule.Out = d.String()
		case unix.FRA_FWMARK:
			rule.Mark = d.Uint32()
		case unix.FRA_L3MDEV:
			rule.VRF = true
		case unix.FRA_SUPPRESS_PREFIXLEN:
			rule.Narrower = rule.Narrower || d.Int32() != -1
		case unix.FRA_UID_RANGE, unix.FRA_IP_PROTO, unix.FRA_SPORT_RANGE, unix.FRA_DPORT_RANGE, unix.FRA_TUN_ID:
			rule.Narrower = true
		}
	}
	if isIPFamily(header[0]) {
		s.Rules = append(s.Rules, rule)
	}
}

func (s *State) addNeighbour(header []byte, d *netlink.AttributeDecoder) {
	n := Neighbour{Interface: binary.NativeEndian.Uint32(header[4:]), State: binary.NativeEndian.Uint16(header[8:])}
	for d.Next() {
		switch d.Type() {
		case unix.NDA_DST:
			n.Addr = decodeAddr(d)
		case unix.NDA_LLADDR:
			n.Address = decodeHardwareAddr(d)
		}
	}
	if isIPFamily(header[0]) && n.Addr.IsValid() {
		s.Neighbours = append(s.Neighbours, n)
	}
}
