package sysfs

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

func (f FS) pciPathOf(link string) PCIPath {
	target, _ := f.root.Link(link)
	return pciPathIn(target)
}

// DevicePCI finds an RDMA device's PCI function, or gives "". It reads nothing from the device.
func (f FS) DevicePCI(device string) PCIPath {
	return f.pciPathOf("class/infiniband/" + device)
}

// NetdevPCI finds a netdev's PCI function, or gives "".
func (f FS) NetdevPCI(netdev string) PCIPath { return f.pciPathOf("class/net/" + netdev) }

// GPUs finds the GPUs and accelerators, by what the kernel has cached.
func (f FS) GPUs() []PCIPath {
	var gpus []PCIPath
	addresses, _ := f.root.Sub("bus/pci/devices").Names()
	for _, address := range addresses {
		link := "bus/pci/devices/" + address
		class, _ := f.root.Uint(link + "/class")
		if class>>16 != 0x03 && class>>16 != 0x12 {
			continue
		}
		if vendor, _ := f.root.Uint(link + "/vendor"); isGPU(class, vendor) {
			gpus = append(gpus, f.pciPathOf(link))
		}
	}
	return gpus
}

// isGPU leaves out the plain VGA of a management controller or a virtual machine.
func isGPU(class, vendor uint64) bool {
	const vga, nvidia, amd = 0x0300, 0x10de, 0x1002
	return class>>16 == 0x12 || class>>16 == 0x03 && (class>>8 != vga || slices.Contains([]uint64{nvidia, amd}, vendor))
}

// PCIFunction reads one function.
func (f FS) PCIFunction(p PCIPath) snapshot.PCIFunction {
	dir := f.root.Sub(string(p))
	function := snapshot.PCIFunction{
		Address:          p.Address(),
		Bridge:           p.Bridge().Address(),
		Vendor:           opt.If(dir.Uint("vendor")),
		Device:           opt.If(dir.Uint("device")),
		Class:            opt.If(dir.Uint("class")),
		Driver:           dir.LinkBase("driver"),
		PhysicalFunction: dir.LinkBase("physfn"),
		NUMANode:         opt.If(dir.Uint("numa_node")),
		IOMMU:            dir.TextOrEmpty("iommu_group/type"),
		Link:             readPCILink(dir, "current"),
		MaxLink:          readPCILink(dir, "max"),
	}
	function.GPU = isGPU(function.Class.V, function.Vendor.V)
	if config, err := dir.Open("config"); err == nil {
		defer config.Close()
		function.ACS = readACS(config)
	}
	return function
}

func readPCILink(dir pseudofs.Dir, which string) opt.Value[snapshot.PCILink] {
	number, _, _ := strings.Cut(dir.TextOrEmpty(which+"_link_speed"), " ")
	speed, err := strconv.ParseFloat(number, 64)
	lanes, _ := dir.Uint(which + "_link_width")
	// Virtual functions give 0 lanes, and absent devices all ones.
	if err != nil || !(speed > 0 && speed < 1e4) || lanes == 0 || lanes > 32 {
		return opt.Value[snapshot.PCILink]{}
	}
	return opt.Of(snapshot.PCILink{GigaTransfers: speed, Lanes: lanes})
}

// readACS follows the list of extended capabilities, and reads nothing else: some registers do harm when read.
func readACS(config io.ReaderAt) opt.Value[snapshot.ACS] {
	const first, acsID, mostEntries = 0x100, 0x0d, 480
	var word [4]byte
	if _, err := config.ReadAt(word[:], 0x40); err != nil {
		return opt.Value[snapshot.ACS]{}
	}
	offset := int64(first)
	for range mostEntries {
		_, err := config.ReadAt(word[:], offset)
		header := binary.LittleEndian.Uint32(word[:])
		switch {
		case err != nil && offset == first:
			return opt.Of(snapshot.ACS{}) // conventional PCI
		case err != nil || header == 0xffffffff:
			return opt.Value[snapshot.ACS]{}
		case header&0xffff == acsID:
			_, err := config.ReadAt(word[:], offset+4)
			return opt.If(snapshot.ACS{Capability: binary.LittleEndian.Uint16(word[:]), Control: binary.LittleEndian.Uint16(word[2:])}, err)
		}
		offset = int64(header >> 20 &^ 3)
		if offset < first {
			return opt.Of(snapshot.ACS{})
		}
	}
	return opt.Value[snapshot.ACS]{}
}
