package hotplug

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/snapshot"
)

func TestVital(t *testing.T) {
	via := func(dst string, indexes ...uint32) snapshot.Route {
		route := snapshot.Route{Dst: netip.MustParsePrefix(dst)}
		for _, index := range indexes {
			route.NextHops = append(route.NextHops, snapshot.NextHop{Interface: index})
		}
		return route
	}
	state := &snapshot.Network{
		Interfaces: []snapshot.Interface{
			{Index: 1, Name: "uplink"}, {Index: 2, Name: "admin"}, {Index: 3, Name: "bonded", Master: 9}, {Index: 4, Name: "trunk"},
			{Index: 5, Name: "trunk.7", Lower: 4}, {Index: 6, Name: "spare"}, {Index: 7, Name: "rail"},
		},
		Routes: []snapshot.Route{via("::/0", 1), via("198.51.100.0/24", 6), via("203.0.113.0/24", 7, 1)},
		Addresses: []snapshot.Address{
			{Interface: 2, Prefix: netip.MustParsePrefix("192.0.2.9/24")}, {Interface: 6, Prefix: netip.MustParsePrefix("198.51.100.9/24")},
		},
	}
	for name, want := range map[string]string{"uplink": "default route", "admin": "login", "bonded": "bond", "trunk": "VLAN", "rail": "multipath", "spare": ""} {
		if got := vital(state, name, []netip.Addr{netip.MustParseAddr("192.0.2.9")}); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

const connections = `  sl  local_address rem_address   st tx_queue rx_queue
   0: 00000000:0016 00000000:0000 0A 00000000:00000000
   1: 090200C0:0016 010200C0:D2F0 01 00000000:00000000
   2: 0A0200C0:01BB 010200C0:D2F1 01 00000000:00000000
   0: B80D0120000000000000000009000000:0016 B80D0120000000000000000001000000:D2F2 01 00000000:00000000
`

func TestSSHAddresses(t *testing.T) {
	want := []netip.Addr{netip.MustParseAddr("192.0.2.9"), netip.MustParseAddr("2001:db8::9")}
	if got := sshAddresses(connections); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func FuzzSSHAddresses(f *testing.F) {
	f.Add(connections)
	f.Fuzz(func(t *testing.T, table string) {
		if found := sshAddresses(table); len(found) > strings.Count(table, ":0016") {
			t.Fatalf("invented some of %v", found)
		}
	})
}

func TestRebind(t *testing.T) {
	name := os.Getenv("SPARE_NETDEV")
	if name == "" {
		t.Skip("the lab's tests run this in a guest with a spare adapter")
	}
	sh := func(script string) string {
		out, err := exec.Command("sh", "-ec", script).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	sh(`d=$SPARE_NETDEV; ip link set $d mtu 1400 up; ip addr add 198.51.100.9/24 dev $d; ip addr add 2001:db8:1::9/64 dev $d nodad
		ip route add 203.0.113.0/24 via 198.51.100.1 metric 7 mtu 1300; ip route add default via 198.51.100.1 table 9`)
	function := pseudofs.At("/sys/class/net").Sub(name).LinkBase("device")
	if _, err := PrepareFunction(function); !errors.Is(err, ErrRefused) {
		t.Fatalf("with a default route: %v", err)
	}
	sh("ip route flush table 9; ip route add 2001:db8:2::/64 via 2001:db8:1::1 table 9")

	const show = `d=$SPARE_NETDEV; cat /sys/class/net/$d/mtu; ip -br addr show $d scope global | tr -s ' ' | cut -d' ' -f3-
		{ ip route show dev $d; ip -6 route show table 9; } | sed 's/ linkdown//'`
	before := sh(show)
	plan, err := PrepareFunction(function)
	if err = errors.Join(err, plan.Remove()); err != nil || pseudofs.At("/sys/class/net").Has(name) {
		t.Fatalf("the netdev is still there: %v", err)
	}
	for range 2 { // the second time there is nothing to do
		if err := plan.Restore(); err != nil {
			t.Fatal(err)
		}
	}
	if after := sh(show); after != before {
		t.Errorf("it was\n%s\nand is\n%s", before, after)
	}
}
