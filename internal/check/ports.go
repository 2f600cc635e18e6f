package check

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net"
	"net/netip"
	"slices"
	"strings"

	"rdmascope/internal/ib"
	"rdmascope/internal/linux/nldev"
	"rdmascope/internal/linux/sysfs"
	"rdmascope/internal/workload/scenario"
)

var sys = sysfs.New("/sys")

// port is a port of an RDMA device.
type port struct {
	device   string
	number   uint32
	protocol ib.Protocol
	netdev   string
	active   bool
}

func (p port) String() string { return fmt.Sprintf("%s/%d", p.device, p.number) }

func (p port) isIWARP() bool { return p.protocol == ib.ProtocolIWARP }

// findPorts lists all ports, or those of DEV or DEV/PORT.
func findPorts(only string) ([]port, error) {
	all, err := listPorts()
	if err != nil || only == "" {
		return all, err
	}
	names := []string{"none"}
	if len(all) > 0 {
		names = nil
	}
	var chosen []port
	for _, p := range all {
		names = append(names, p.String())
		if only == p.String() || strings.TrimSuffix(only, "/") == p.device {
			chosen = append(chosen, p)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("there is no device %q: this host has %s", only, strings.Join(names, ", "))
	}
	return chosen, nil
}

func listPorts() ([]port, error) {
	if names, err := sys.DeviceNames(); len(names) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return nil, nil // and do not have the kernel load its RDMA core
	}
	conn, err := nldev.Dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	devices, err := conn.Devices()
	var ports []port
	for _, device := range devices {
		for _, number := range device.Ports() {
			state, _ := conn.Port(device, number) // a port that does not answer is not active
			ports = append(ports, port{device.Name, number, device.Protocol, state.Netdev, state.State == ib.PortActive})
		}
	}
	return ports, err
}

func deviceNames(ports []port) (names []string) {
	for _, p := range ports {
		names = append(names, p.device)
	}
	return slices.Compact(names)
}

// addresses gives at most one address of each family by which rdma_cm reaches the port, IPv4 first.
func (p port) addresses() []netip.Addr {
	var v4, v6 netip.Addr
	for address := range p.candidates() {
		switch {
		case !address.IsGlobalUnicast():
		case address.Is4():
			v4 = cmp.Or(v4, address)
		default:
			v6 = cmp.Or(v6, address)
		}
		if v4.IsValid() && v6.IsValid() {
			break
		}
	}
	return slices.DeleteFunc([]netip.Addr{v4, v6}, func(a netip.Addr) bool { return !a.IsValid() })
}

// candidates yields the port's addresses. A port that has gone has none.
func (p port) candidates() iter.Seq[netip.Addr] {
	if p.protocol != ib.ProtocolRoCE {
		return slices.Values(p.netdevAddresses())
	}
	return func(yield func(netip.Addr) bool) {
		for gid := range sys.FilledGIDs(p.device, p.number) {
			if !yield(gid.Addr.Unmap()) {
				return
			}
		}
	}
}

// netdevAddresses serves iWARP, and IPoIB, whose link address ends in the port's GUID.
func (p port) netdevAddresses() (found []netip.Addr) {
	const ipoibAddressSize, guidSize = 20, 8
	var guid []byte
	for gid := range sys.FilledGIDs(p.device, p.number) {
		guid = gid.Addr.AsSlice()[guidSize:]
		break
	}
	links, _ := net.Interfaces() // none means no address
	for _, link := range links {
		isIPoIB := len(link.HardwareAddr) == ipoibAddressSize && guid != nil && bytes.HasSuffix(link.HardwareAddr, guid)
		if link.Name != p.netdev && !isIPoIB || link.Flags&net.FlagUp == 0 {
			continue
		}
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				found = append(found, prefix.Addr())
			}
		}
	}
	return found
}

// site is a port, with an address to use it by.
type site struct {
	port
	address netip.Addr
}

func (s site) String() string { return fmt.Sprintf("%s (%s)", s.port, s.address) }

// isUsable looks at the port afresh.
func (s site) isUsable() bool {
	ports, err := findPorts(s.port.String())
	return err == nil && ports[0].active && slices.Contains(ports[0].addresses(), s.address)
}

func (t *trial) setting(s site) scenario.Setting {
	return scenario.Setting{Address: s.address, Device: s.device, IWARP: s.isIWARP(), RoCE: s.protocol == ib.ProtocolRoCE, Patience: t.StepTimeout}
}

const noDevice skip = `no RDMA device: add a soft one with "rdma link add rxe0 type rxe netdev NETDEV", or run "rdmascope lab check"`

// sites lists every usable port, once for each family that it has an address of.
func (t *trial) sites() ([]site, error) {
	if len(t.ports) == 0 {
		return nil, noDevice
	}
	var sites []site
	var unusable []string
	for _, p := range t.ports {
		addresses := p.addresses()
		if !p.active {
			addresses, unusable = nil, append(unusable, p.String()+" is not active: bring its link up")
		} else if len(addresses) == 0 {
			unusable = append(unusable, p.String()+" has no IP address: give its netdev one")
		}
		for _, address := range addresses {
			sites = append(sites, site{p, address})
		}
	}
	if len(sites) == 0 {
		return nil, skipf("no usable port: %s", listSome(unusable))
	}
	if len(unusable) > 0 {
		t.warnf("not tested: %s", listSome(unusable))
	}
	return sites, nil
}

// oncePerPort keeps the first site of each port.
func oncePerPort(sites []site) []site {
	return slices.CompactFunc(slices.Clone(sites), func(a, b site) bool { return a.port == b.port })
}
