package workload

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Family restricts what a name resolves to.
type Family string

// The families, as package net names them.
const (
	AnyFamily Family = "ip"
	IPv4      Family = "ip4"
	IPv6      Family = "ip6"
)

// ResolveAddress reads HOST, HOST:PORT, [IPV6]:PORT or :PORT. Without a host the address is not valid.
func ResolveAddress(ctx context.Context, text string, family Family, port uint16) (netip.AddrPort, error) {
	host, port, err := splitAddress(text, port)
	if err != nil || host == "" {
		return netip.AddrPortFrom(netip.Addr{}, port), err
	}
	ip, err := netip.ParseAddr(host)
	if err != nil {
		found, err := net.DefaultResolver.LookupNetIP(ctx, string(family), host)
		if err != nil {
			return netip.AddrPort{}, err
		}
		ip = found[0]
	}
	ip = ip.Unmap()
	if family == IPv4 && !ip.Is4() || family == IPv6 && ip.Is4() {
		return netip.AddrPort{}, fmt.Errorf("%s is not of the address family that --ipv4 or --ipv6 asks for", ip)
	}
	return netip.AddrPortFrom(ip, port), nil
}

func splitAddress(text string, port uint16) (string, uint16, error) {
	text = strings.TrimSpace(text)
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		return strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), port, nil //nolint:nilerr // there is no port
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("%q does not end in a port from 0 to 65535", text)
	}
	return host, uint16(number), nil
}
