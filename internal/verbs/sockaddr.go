package verbs

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"
)

// sockaddr is a struct sockaddr_storage.
type sockaddr struct {
	_     [0]uint64
	bytes [128]byte
}

const (
	portAt  = 2
	ipv4At  = 4
	ipv6At  = 8
	scopeAt = 24
)

// newSockaddr returns nil for an address that is not valid.
func newSockaddr(address netip.AddrPort) *sockaddr {
	ip := address.Addr().Unmap()
	if !ip.IsValid() {
		return nil
	}
	var s sockaddr
	binary.BigEndian.PutUint16(s.bytes[portAt:], address.Port())
	if ip.Is4() {
		binary.NativeEndian.PutUint16(s.bytes[:], unix.AF_INET)
		copy(s.bytes[ipv4At:], ip.AsSlice())
		return &s
	}
	binary.NativeEndian.PutUint16(s.bytes[:], unix.AF_INET6)
	copy(s.bytes[ipv6At:], ip.AsSlice())
	binary.NativeEndian.PutUint32(s.bytes[scopeAt:], zoneIndex(ip.Zone()))
	return &s
}

// zoneIndex gives 0 for an unknown zone, which the kernel refuses where it needs one.
func zoneIndex(zone string) uint32 {
	index, err := strconv.ParseUint(zone, 10, 32)
	if err != nil && zone != "" {
		if link, err := net.InterfaceByName(zone); err == nil {
			return uint32(link.Index)
		}
	}
	return uint32(index)
}

func (s *sockaddr) addrPort() netip.AddrPort {
	var ip netip.Addr
	switch binary.NativeEndian.Uint16(s.bytes[:]) {
	case unix.AF_INET:
		ip = netip.AddrFrom4([4]byte(s.bytes[ipv4At:]))
	case unix.AF_INET6:
		ip = netip.AddrFrom16([16]byte(s.bytes[ipv6At:])).Unmap()
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(s.bytes[portAt:]))
}
