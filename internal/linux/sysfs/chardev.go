package sysfs

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// CharDevice is a character device that the kernel offers for an RDMA device.
type CharDevice struct {
	// Name is its node's under /dev/infiniband: uverbs0, umad0, issm0.
	Name   string `json:"name"`
	Number uint64 `json:"number"`
}

// CharDevices lists them by RDMA device, without a call into any driver. A device loses them as its removal begins.
func (f FS) CharDevices() map[string][]CharDevice {
	byDevice := map[string][]CharDevice{}
	for _, owner := range append(f.root.Glob("class/infiniband_verbs/*/ibdev"), f.root.Glob("class/infiniband_mad/*/ibdev")...) {
		dir := f.root.Sub(path.Dir(owner))
		var major, minor uint32
		if _, err := fmt.Sscanf(dir.TextOrEmpty("dev"), "%d:%d", &major, &minor); err == nil {
			device := dir.TextOrEmpty("ibdev")
			byDevice[device] = append(byDevice[device], CharDevice{path.Base(dir.Path()), unix.Mkdev(major, minor)})
		}
	}
	return byDevice
}

// Netdevs lists the netdevs that share a device's PCI function.
// It reads only names, so it is safe on a device that must not be touched.
func (f FS) Netdevs(device string) []string {
	names, _ := f.deviceDir(device).Sub("device/net").Names()
	return names
}

// WithLowerNetdevs adds to netdevs those beneath them: a VLAN's parent, a bond's members.
func (f FS) WithLowerNetdevs(netdevs []string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(netdevs)))
	for i := 0; i < len(all); i++ {
		for _, link := range f.root.Sub("class/net/" + all[i]).Glob("lower_*") {
			if lower := strings.TrimPrefix(link, "lower_"); !slices.Contains(all, lower) {
				all = append(all, lower)
			}
		}
	}
	return all
}

// PhysicalNetdevs lists the netdevs that have a device behind them.
func (f FS) PhysicalNetdevs() []string {
	var names []string
	for _, link := range f.root.Sub("class/net").Glob("*/device") {
		names = append(names, path.Dir(link))
	}
	return names
}

// NetdevParent names the device behind a netdev, such as a PCI address, or gives "".
func (f FS) NetdevParent(netdev string) string {
	return f.root.LinkBase("class/net/" + netdev + "/device")
}
