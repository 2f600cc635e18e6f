package redact

import (
	"encoding/json"
	"math/bits"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func redacted(key string) *snapshot.Snapshot {
	s := snapshottest.Host()
	Snapshot(s, []byte(key))
	return s
}

func TestNothingPrivateIsLeft(t *testing.T) {
	s := redacted("key")
	text, err := json.Marshal([]any{s, s.Latest().Device("mlx5_4").Objects})
	if err != nil {
		t.Fatal(err)
	}
	for _, secret := range []string{"gpu7", "example", "198.51", "c3d4", "c3:d4", "head1", "filer3", "boot-1", `"raw"`, "eeprom.bin"} {
		if strings.Contains(string(text), secret) {
			t.Errorf("%q is left in %s", secret, text)
		}
	}
	if s.Has(snapshot.SourceKernelLog, "") {
		t.Error("the manifest still claims the kernel log")
	}
}

func TestWhatBelongedTogetherStillDoes(t *testing.T) {
	s := redacted("key")
	device, address := s.Devices[0], s.Network.Addresses[0].Prefix
	id := s.Latest().Device("mlx5_4").Objects[snapshot.KindCMID][0].CMID
	gid := device.Ports[0].GIDs.Entries[0].Addr
	environment := s.Processes[0].Environment
	for what, holds := range map[string]bool{
		"GID and address":   device.Ports[1].GIDs.Entries[0].Addr.Unmap() == address.Addr() && id.Src.Addr() == address.Addr(),
		"peer and route":    s.Network.Routes[0].Dst == address.Masked() && address.Contains(id.Dst.Addr()),
		"GID and GUID":      gid.IsLinkLocalUnicast() && strings.HasSuffix(gid.StringExpanded(), device.NodeGUID.V.String()),
		"port and netdev":   device.Ports[1].Netdev == s.Network.Interfaces[0].Name,
		"variable and peer": environment["NCCL_RAS_ADDR"] == id.Dst.Addr().String()+":28028",
		"harmless values":   environment["NCCL_IB_HCA"] == "^mlx5_4:1" && device.Firmware == "28.41.1.0",
		"one key":           redacted("key").Host.Name == s.Host.Name && redacted("other").Host.Name != s.Host.Name,
	} {
		if !holds {
			t.Errorf("%s: no longer agree", what)
		}
	}
}

func TestPrefixesAndKindsOfAddressAreKept(t *testing.T) {
	r := newRedactor(snapshottest.Host(), []byte("key"))
	property.Check(t, func(t *rapid.T) {
		a, b := rapid.Uint32().Draw(t, "a"), rapid.Uint32().Draw(t, "b")
		x, y := r.permute(spaceIPv4, uint64(a)<<32, 32), r.permute(spaceIPv4, uint64(b)<<32, 32)
		if bits.LeadingZeros32(a^b) != bits.LeadingZeros32(uint32((x^y)>>32)) {
			t.Fatalf("became %x and %x", x, y)
		}
		addr := netip.AddrFrom4([4]byte{byte(a), byte(a >> 8), byte(a >> 16), byte(a >> 24)})
		if to := r.addr(addr); to.IsLoopback() != addr.IsLoopback() || to.IsUnspecified() != addr.IsUnspecified() || to.IsLinkLocalUnicast() != addr.IsLinkLocalUnicast() {
			t.Fatalf("%v became %v", addr, to)
		}
	})
}

func FuzzText(f *testing.F) {
	f.Add("traddr=", ",trsvcid=4420 [2001:db8::7]:1 0000:82:00.0 GPU7")
	f.Fuzz(func(t *testing.T, before, after string) {
		r := newRedactor(snapshottest.Host(), []byte("key"))
		const address = " 198.51.100.77 "
		if got := r.text(before + address + after); strings.Contains(got, address) && !strings.Contains(r.text(before)+" "+r.text(after), address) {
			t.Errorf("got %q", got)
		}
		r.value(after)
	})
}
