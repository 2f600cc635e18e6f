package sysfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/linux/pseudofs/pseudofstest"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

const port1 = "class/infiniband/d/ports/1/"

func TestCMCountersInEveryLayout(t *testing.T) {
	for _, layout := range []string{port1, port1 + "counters/", port1 + "hw_counters/", "class/infiniband_cm/d/1/"} {
		sys := New(pseudofstest.Tree(t, map[string]string{layout + "cm_tx_msgs/req": "7\n"}))
		counters, root, err := sys.CMCounters("d", 1)
		if value, _ := counters.Get(snapshot.CMTxMsgs, "req"); err != nil || value != 7 || !strings.HasSuffix(root+"/", layout) || len(sys.PortCounters("d", 1)) != 1 {
			t.Errorf("%s: %v in %s, %v", layout, sys.PortCounters("d", 1), root, err)
		}
	}
	if _, _, err := New(t.TempDir()).CMCounters("d", 1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("without any: %v", err)
	}
}

func TestCountersKeepUnknownNamesAndInventNoZeros(t *testing.T) {
	counters := New(pseudofstest.Tree(t, map[string]string{
		port1 + "counters/port_rcv_data": "5", port1 + "counters/symbol_error": "N/A (no PMA)\n",
		port1 + "hw_counters/lifespan": "10", port1 + "hw_counters/never_seen": "18446744073709551615",
	})).PortCounters("d", 1)
	want := `[{counters port_rcv_data {5 true} } {counters symbol_error {0 false} reads "N/A (no PMA)"} {hw_counters never_seen {18446744073709551615 true} }]`
	if got := fmt.Sprint(counters); got != want || counters[0].BytesPerUnit() != 4 || counters[2].BytesPerUnit() != 0 {
		t.Errorf("got %s", got)
	}
}

func TestTablesTellEmptyFromUnreadable(t *testing.T) {
	sys := New(pseudofstest.Tree(t, map[string]string{
		port1 + "gids/0": "fe80:0000:0000:0000:0000:0000:0000:0000", port1 + "gids/1": "", port1 + "gids/2": "0000:0000:0000:0000:0000:0000:0000:0000",
		port1 + "gids/10": "0000:0000:0000:0000:0000:ffff:c000:0201", port1 + "gid_attrs/types/10": "RoCE v2", port1 + "gid_attrs/ndevs/10": "eth0",
		port1 + "pkeys/0": "0x8000", port1 + "pkeys/1": "0x7fff",
	}))
	entries := 0
	gids, _ := sys.GIDs("d", 1, func() { entries++ })
	keys, _ := sys.PKeys("d", 1, func() { entries++ })
	if got := fmt.Sprint(*gids, *keys, entries); got != "{11 [{10 ::ffff:192.0.2.1 RoCE v2 eth0}] [1]} {2 [{1 32767}] []} 6" {
		t.Errorf("got %s", got)
	}
}

func TestFilledGIDsPassOverGapsAndStop(t *testing.T) {
	sys := New(pseudofstest.Tree(t, map[string]string{
		port1 + "gids/0": "fe80::1", port1 + "gids/1": "::", port1 + "gids/2": "", port1 + "gids/3": "::ffff:c000:0201",
	}))
	if got := slices.Collect(sys.FilledGIDs("d", 1)); len(got) != 2 || got[0].Index != 0 || got[1].Index != 3 {
		t.Errorf("got %v", got)
	}
	if got := slices.Collect(sys.FilledGIDs("removed", 1)); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func configWithACS(control uint16) []byte {
	config := make([]byte, 4096)
	binary.LittleEndian.PutUint32(config[0x100:], 0x148<<20|0x10001) // AER, then ACS
	binary.LittleEndian.PutUint32(config[0x148:], 0x1000d)
	binary.LittleEndian.PutUint32(config[0x14c:], uint32(control)<<16|0x5f)
	return config
}

func TestPCITopology(t *testing.T) {
	const bridge = "devices/pci0000:80/0000:80:02.0/"
	sys := New(pseudofstest.Tree(t, map[string]string{
		"class/infiniband/d": "-> ../../" + bridge + "0000:82:00.0/infiniband/d", "bus/pci/devices/0000:82:01.0": "-> ../../../" + bridge + "0000:82:01.0",
		bridge + "config": string(configWithACS(0x1d)), bridge + "0000:82:01.0/class": "0x030200", bridge + "0000:82:01.0/vendor": "0x10de",
		bridge + "0000:82:00.0/current_link_speed": "8.0 GT/s PCIe", bridge + "0000:82:00.0/current_link_width": "4",
		bridge + "0000:82:00.0/max_link_speed": "Unknown", bridge + "0000:82:00.0/numa_node": "-1", bridge + "0000:82:00.0/config": string(make([]byte, 64)),
	}))
	path := sys.DevicePCI("d")
	adapter, above := sys.PCIFunction(path), sys.PCIFunction(path.Bridge())
	if adapter.Link != opt.Of(snapshot.PCILink{GigaTransfers: 8, Lanes: 4}) || adapter.MaxLink.OK || adapter.NUMANode.OK || adapter.ACS.OK || adapter.Bridge != "0000:80:02.0" {
		t.Errorf("adapter: %+v", adapter)
	}
	if !above.ACS.V.Redirects() || above.Bridge != "" || readACS(bytes.NewReader(configWithACS(0x01))).V.Redirects() {
		t.Errorf("bridge: %+v", above)
	}
	if gpus := sys.GPUs(); len(gpus) != 1 || gpus[0].Bridge() != path.Bridge() {
		t.Errorf("GPUs: %v", gpus)
	}
}

func FuzzPCI(f *testing.F) {
	f.Add(configWithACS(4)[:0x150], "../../devices/pci0000:00/0000:00:03.0/net/eth0")
	f.Fuzz(func(t *testing.T, config []byte, target string) {
		if acs := readACS(bytes.NewReader(config)); acs.OK && len(config) < 0x44 {
			t.Error("ACS is known from the header alone")
		}
		for path := pciPathIn(target); path != ""; path = path.Bridge() {
			if len(path.Bridge()) >= len(path) {
				t.Fatalf("%q does not lead up", path)
			}
		}
	})
}
