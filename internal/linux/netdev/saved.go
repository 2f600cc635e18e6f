package netdev

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Saved is a netdev's configuration, to give back to it once its driver has created it again.
type Saved struct {
	Name string `json:"name"`
	MTU  int    `json:"mtu"`
	Up   bool   `json:"up"`
	// Addresses and Routes are the kernel's own messages, so that no attribute is lost.
	Addresses [][]byte `json:"addresses,omitempty"`
	Routes    [][]byte `json:"routes,omitempty"`
}

// Offsets in struct ifaddrmsg and struct rtmsg.
const (
	addressScopeAt, addressIndexAt              = 3, 4
	routeProtocolAt, routeScopeAt, routeFlagsAt = 5, 6, 8
)

// Save reads what Restore needs. It leaves out what the kernel makes by itself.
func Save(name string) (Saved, error) {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return Saved{}, fmt.Errorf("save %s: %w", name, err)
	}
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return Saved{}, err
	}
	defer conn.Close()
	dump := func(kind netlink.HeaderType, headerSize int, wanted func(data []byte) bool) (messages [][]byte) {
		replies, failure := conn.Execute(netlink.Message{Header: netlink.Header{Type: kind, Flags: netlink.Request | netlink.Dump}, Data: make([]byte, headerSize)})
		err = errors.Join(err, failure)
		for _, reply := range replies {
			if len(reply.Data) >= headerSize && wanted(reply.Data) {
				messages = append(messages, reply.Data)
			}
		}
		return messages
	}
	saved, index := Saved{Name: name, MTU: link.MTU, Up: link.Flags&net.FlagUp != 0}, uint32(link.Index)
	saved.Addresses = dump(unix.RTM_GETADDR, unix.SizeofIfAddrmsg, func(data []byte) bool {
		automatic := data[0] == unix.AF_INET6 && data[addressScopeAt] == unix.RT_SCOPE_LINK
		return binary.NativeEndian.Uint32(data[addressIndexAt:]) == index && !automatic
	})
	saved.Routes = dump(unix.RTM_GETROUTE, unix.SizeofRtMsg, func(data []byte) bool {
		leavesBy := routeInterface(data)
		return leavesBy != nil && binary.NativeEndian.Uint32(leavesBy) == index && data[routeProtocolAt] != unix.RTPROT_KERNEL
	})
	// A route to a gateway comes before the routes through it.
	slices.SortStableFunc(saved.Routes, func(a, b []byte) int { return int(b[routeScopeAt]) - int(a[routeScopeAt]) })
	return saved, err
}

// routeInterface returns the bytes of RTA_OIF within a route, or nil.
func routeInterface(route []byte) []byte {
	for rest := route[unix.SizeofRtMsg:]; len(rest) >= unix.SizeofRtAttr+4; {
		size, kind := int(binary.NativeEndian.Uint16(rest)), binary.NativeEndian.Uint16(rest[2:])
		if kind == unix.RTA_OIF {
			return rest[unix.SizeofRtAttr:]
		}
		rest = rest[min(max((size+3)&^3, unix.SizeofRtAttr), len(rest)):]
	}
	return nil
}

// Restore configures the netdev of that name. What it has already is left alone.
func (s Saved) Restore() error {
	link, err := net.InterfaceByName(s.Name)
	if err != nil {
		return fmt.Errorf("restore %s: %w", s.Name, err)
	}
	attrs, up := netlink.NewAttributeEncoder(), uint32(0)
	attrs.Uint32(unix.IFLA_MTU, uint32(s.MTU))
	if s.Up {
		up = unix.IFF_UP
	}
	err = change("restore "+s.Name, unix.RTM_SETLINK, 0, linkHeader(link.Index, up, unix.IFF_UP), attrs)
	add := func(what string, kind netlink.HeaderType, message []byte) {
		if failure := change("restore "+what+" of "+s.Name, kind, netlink.Create|netlink.Excl, message, netlink.NewAttributeEncoder()); !errors.Is(failure, unix.EEXIST) {
			err = errors.Join(err, failure)
		}
	}
	for _, address := range s.Addresses {
		if len(address) >= unix.SizeofIfAddrmsg {
			binary.NativeEndian.PutUint32(address[addressIndexAt:], uint32(link.Index))
			add("an address", unix.RTM_NEWADDR, address)
		}
	}
	for _, route := range s.Routes {
		if len(route) >= unix.SizeofRtMsg && routeInterface(route) != nil {
			binary.NativeEndian.PutUint32(routeInterface(route), uint32(link.Index))
			// The other flags describe state, and the kernel refuses them in a request.
			binary.NativeEndian.PutUint32(route[routeFlagsAt:], binary.NativeEndian.Uint32(route[routeFlagsAt:])&unix.RTNH_F_ONLINK)
			add("a route", unix.RTM_NEWROUTE, route)
		}
	}
	return err
}
