package hotplug

import (
	"maps"
	"strings"
	"testing"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/linux/pseudofs/pseudofstest"
)

func TestDependents(t *testing.T) {
	type files = map[string]string
	const (
		device, function = "sys/class/infiniband/mlx5_0/", "sys/class/infiniband/mlx5_0/device/"
		targets          = "sys/kernel/config/target/srpt/"
		ours, another    = "0c:42:a1:03:00:b2:c3:d4", "0c:42:a1:03:00:b2:c3:d5"
	)
	ipoib := func(guid, flags string, more ...string) files {
		f := files{"sys/class/net/ib0/type": "32", "sys/class/net/ib0/flags": flags, "sys/class/net/ib0/address": "00:00:10:87:fe:80:00:00:00:00:00:00:" + guid}
		for _, name := range more {
			f["sys/class/net/ib0/"+name] = ""
		}
		return f
	}
	for _, c := range []struct {
		want string
		with files
	}{
		{"", nil},
		{"subnet manager runs on port 1", files{device + "ports/1/cap_mask": "0xa651e84a"}},
		{"", files{"sys/class/infiniband/mlx5_1/ports/1/cap_mask": "0xa651e84a"}},
		{"smi0 would go with it, and a subnet manager", files{function + "infiniband/smi0/x": "", "sys/class/infiniband/smi0/ports/2/cap_mask": "0x2"}},
		{"SRP initiator", files{"sys/class/scsi_host/host7/local_ib_device": "mlx5_0"}},
		{"", files{"sys/class/scsi_host/host7/local_ib_device": "mlx5_1", "sys/class/scsi_host/host0/proc_name": "ahci"}},
		{"SRP target", files{targets + "0xfe800000000000000c42a10300b2c3d4/tpgt_1/enable": "1"}},
		{"SRP target", files{targets + "0c42:a103:00b2:c3d4/tpgt_1/enable": "1"}},
		{"", files{targets + "0c42:a103:00b2:c3d4/tpgt_1/enable": "0", targets + "0c42:a103:00b2:c3d5/tpgt_1/enable": "1"}},
		{"IPoIB interface ib0 is up", ipoib(ours, "0x1003")},
		{"IPoIB child", ipoib(ours, "0x1002", "parent")},
		{"", ipoib(ours, "0x1002")},
		{"", ipoib(another, "0x1003")},
		{"it is a subfunction", files{function + "sfnum": "88"}},
		{"subfunction mlx5_core.sf.2 would go", files{function + "mlx5_core.sf.2/sfnum": "88"}},
		{"subfunction c1pf0sf88 would go", files{function + "net/eth5/phys_port_name": "c1pf0sf88"}},
		{"", files{function + "net/eth0/phys_port_name": "p0", function + "mlx5_core.eth.0/uevent": ""}},
	} {
		host := files{
			device + "ports/1/cap_mask": "0xa651e848", device + "ports/1/gids/0": "fe80:0000:0000:0000:0c42:a103:00b2:c3d4",
			function + "infiniband/mlx5_0/x": "",
		}
		maps.Copy(host, c.with)
		if got := dependentsIn(pseudofs.At(pseudofstest.Tree(t, host))).why("mlx5_0"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("with %v: got %q, want %q", c.with, got, c.want)
		}
	}
}
