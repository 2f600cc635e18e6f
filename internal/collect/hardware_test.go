package collect

import (
	"fmt"
	"testing"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/linux/pseudofs/pseudofstest"
)

func TestOnlyTheEthernetAuxiliaryDeviceHasADevlink(t *testing.T) {
	root := pseudofs.At(pseudofstest.Tree(t, map[string]string{
		"sys/class/net/eth0/device/mlx5_core.eth.2/uevent": "", "sys/class/net/eth0/device/mlx5_core.rdma.2/uevent": "",
		"sys/class/net/ib0/device/mlx5_core.rdma.0/uevent": "",
	}))
	if got := fmt.Sprint(auxiliaryDevlinks(root, "eth0"), auxiliaryDevlinks(root, "ib0")); got != "[mlx5_core.eth.2] []" {
		t.Error(got)
	}
}

func TestAModulesTaintIsKept(t *testing.T) {
	root := pseudofs.At(pseudofstest.Tree(t, map[string]string{
		"sys/class/infiniband/a/fw_ver": "1",
		"proc/modules":                  "nvidia 56823808 2 nvidia_uvm, Live 0xffffffffc0a00000 (POE)\nvfat 20480 1 - Live 0xffffffffc0900000\n",
	}))
	s, err := Folder(root, root.Sub("sys"), Options{Parts: Standard}).Collect(t.Context())
	if err != nil || len(s.Modules) != 2 || s.Modules[0].Taint != "POE" || s.Modules[1].Taint != "" {
		t.Errorf("%+v, %v", s.Modules, err)
	}
}
