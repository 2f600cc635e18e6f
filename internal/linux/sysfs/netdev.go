package sysfs

import (
	"path"
	"slices"
	"strings"
)

// FunctionNetdevs lists the netdevs that share a device's PCI function.
// It reads only names, so it is safe on a device that must not be touched.
func (f FS) FunctionNetdevs(device string) []string {
	return f.deviceDir(device).Sub("device/net").Glob("*")
}

// Netdevs adds to FunctionNetdevs the netdevs of each port's first GID, which is how a bond or a soft device's netdev is found.
// The kernel answers from its cache.
func (f FS) Netdevs(device string) []string {
	names := f.FunctionNetdevs(device)
	for _, name := range f.deviceDir(device).Texts("ports/*/gid_attrs/ndevs/0", "parent") {
		if name != "" {
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// NetdevMTU is a netdev's MTU, or 0 if that cannot be read.
func (f FS) NetdevMTU(netdev string) uint64 {
	mtu, _ := f.root.Uint("class/net/" + netdev + "/mtu")
	return mtu
}

// WithLowerNetdevs adds to netdevs those beneath them: a VLAN's parent, a bond's members.
func (f FS) WithLowerNetdevs(netdevs []string) []string { return f.withStacked(netdevs, "lower_") }

// WithUpperNetdevs adds those above them.
func (f FS) WithUpperNetdevs(netdevs []string) []string { return f.withStacked(netdevs, "upper_") }

func (f FS) withStacked(netdevs []string, prefix string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(netdevs)))
	for i := 0; i < len(all); i++ {
		for _, link := range f.root.Sub("class/net/" + all[i]).Glob(prefix + "*") {
			if name := strings.TrimPrefix(link, prefix); !slices.Contains(all, name) {
				all = append(all, name)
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

// NetdevParent names the device behind a netdev, such as "pci" and its address. Both are empty if there is none.
func (f FS) NetdevParent(netdev string) (bus, device string) {
	dir := f.root.Sub("class/net/" + netdev)
	return dir.LinkBase("device/subsystem"), dir.LinkBase("device")
}
