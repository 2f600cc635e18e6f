package hotplug

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/snapshot"
)

// vital says why the host cannot do without a netdev, or could not get it back as it was.
func vital(state *snapshot.Network, name string, logins []netip.Addr) string {
	i := slices.IndexFunc(state.Interfaces, func(i snapshot.Interface) bool { return i.Name == name })
	if i < 0 {
		return "is in another network namespace"
	}
	link := state.Interfaces[i]
	if link.Master != 0 || slices.ContainsFunc(state.Interfaces, func(upper snapshot.Interface) bool { return upper.Lower == link.Index && upper.Index != link.Index }) {
		return "is part of a bond, bridge or VLAN"
	}
	for _, route := range state.Routes {
		switch leavesBy := slices.ContainsFunc(route.NextHops, func(hop snapshot.NextHop) bool { return hop.Interface == link.Index }); {
		case leavesBy && route.Dst.Bits() <= 0:
			return "carries the default route"
		case leavesBy && len(route.NextHops) > 1:
			return "is part of a multipath route"
		}
	}
	for _, address := range state.Addresses {
		if address.Interface == link.Index && slices.Contains(logins, address.Prefix.Addr()) {
			return "carries a login"
		}
	}
	return ""
}

// logins lists the local addresses of this session and of all connections to the SSH port.
func logins() []netip.Addr {
	net := pseudofs.At("/proc/net")
	found := sshAddresses(net.TextOrEmpty("tcp") + "\n" + net.TextOrEmpty("tcp6"))
	if ends := strings.Fields(os.Getenv("SSH_CONNECTION")); len(ends) == 4 {
		if address, err := netip.ParseAddr(ends[2]); err == nil {
			found = append(found, address.WithZone("").Unmap())
		}
	}
	return found
}

// sshAddresses reads /proc/net/tcp, which prints an address as 32-bit words in the host's order.
func sshAddresses(table string) (found []netip.Addr) {
	const sshPort, established, wordDigits = ":0016", "01", 8
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[3] != established || !strings.HasSuffix(fields[1], sshPort) {
			continue
		}
		var raw []byte
		for digits := range slices.Chunk([]byte(strings.TrimSuffix(fields[1], sshPort)), wordDigits) {
			word, _ := strconv.ParseUint(string(digits), 16, 32) // the kernel wrote it
			raw = binary.NativeEndian.AppendUint32(raw, uint32(word))
		}
		if address, ok := netip.AddrFromSlice(raw); ok {
			found = append(found, address.Unmap())
		}
	}
	return found
}
