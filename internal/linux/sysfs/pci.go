package sysfs

import (
	"encoding/binary"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/opt"
)

// PCIPath leads from the sysfs root to a PCI function, through every bridge above it.
type PCIPath string

// Address is the function's, such as 0000:82:00.0.
func (p PCIPath) Address() string {
	if p == "" {
		return ""
	}
	return path.Base(string(p))
}

// Bridge is the path of the bridge above, or "" at a root port.
func (p PCIPath) Bridge() PCIPath { return pciPathIn(path.Dir(string(p))) }

// pciPathIn cuts a link's target down to the last PCI function on it.
func pciPathIn(target string) PCIPath {
	_, below, found := strings.Cut(target, "devices/")
	for ; found && below != "." && below != "/"; below = path.Dir(below) {
		if name := path.Base(below); strings.Count(name, ":") == 2 && strings.Index(name, ".") == len(name)-2 {
			return PCIPath("devices/" + below)
		}
	}
	return ""
}

func (f FS) pciPathOf(link string) PCIPath {
	target, _ := f.root.Link(link)
	return pciPathIn(target)
}

// DevicePCI finds an RDMA device's PCI function, or gives "". It reads nothing from the device.
func (f FS) DevicePCI(device string) PCIPath { return f.pciPathOf("class/infiniband/" + device) }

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

// PCIFunction is an adapter, a GPU, or a bridge above one.
type PCIFunction struct {
	Address string `json:"address"`
	// Bridge is the address of the bridge above it.
	Bridge string            `json:"bridge,omitempty"`
	Vendor opt.Value[uint64] `json:"vendor,omitzero"`
	Device opt.Value[uint64] `json:"device,omitzero"`
	Class  opt.Value[uint64] `json:"class,omitzero"`
	GPU    bool              `json:"gpu,omitempty"`
	Driver string            `json:"driver,omitempty"`
	// PhysicalFunction is set on a virtual function, except inside a virtual machine.
	PhysicalFunction string            `json:"physical_function,omitempty"`
	NUMANode         opt.Value[uint64] `json:"numa_node,omitzero"`
	// IOMMU is the type of its IOMMU domain, such as "DMA-FQ" or "identity".
	IOMMU   string             `json:"iommu,omitempty"`
	Link    opt.Value[PCILink] `json:"link,omitzero"`
	MaxLink opt.Value[PCILink] `json:"max_link,omitzero"`
	// ACS is absent where it is not known: configuration space beyond its header needs CAP_SYS_ADMIN.
	ACS opt.Value[ACS] `json:"acs,omitzero"`
}

// PCILink is a PCIe link's speed and width.
type PCILink struct {
	GigaTransfers float64 `json:"gt_per_s"`
	Lanes         uint64  `json:"lanes"`
}

// ACS is the Access Control Services registers. Both are 0 on a function without the capability.
type ACS struct {
	Capability uint16 `json:"capability"`
	Control    uint16 `json:"control"`
}

// Redirects reports whether peer-to-peer requests or completions are sent up to the root complex.
func (a ACS) Redirects() bool {
	const requestRedirect, completionRedirect = 0x04, 0x08
	return a.Control&(requestRedirect|completionRedirect) != 0
}

// PCIFunction reads one function.
func (f FS) PCIFunction(p PCIPath) PCIFunction {
	dir := f.root.Sub(string(p))
	function := PCIFunction{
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

func readPCILink(dir pseudofs.Dir, which string) opt.Value[PCILink] {
	number, _, _ := strings.Cut(dir.TextOrEmpty(which+"_link_speed"), " ")
	speed, err := strconv.ParseFloat(number, 64)
	lanes, _ := dir.Uint(which + "_link_width")
	// Virtual functions give 0 lanes, and absent devices all ones.
	if err != nil || !(speed > 0 && speed < 1e4) || lanes == 0 || lanes > 32 {
		return opt.Value[PCILink]{}
	}
	return opt.Of(PCILink{speed, lanes})
}

// readACS follows the list of extended capabilities, and reads nothing else: some registers do harm when read.
func readACS(config io.ReaderAt) opt.Value[ACS] {
	const first, acsID, mostEntries = 0x100, 0x0d, 480
	var word [4]byte
	if _, err := config.ReadAt(word[:], 0x40); err != nil {
		return opt.Value[ACS]{}
	}
	offset := int64(first)
	for range mostEntries {
		_, err := config.ReadAt(word[:], offset)
		header := binary.LittleEndian.Uint32(word[:])
		switch {
		case err != nil && offset == first:
			return opt.Of(ACS{}) // conventional PCI
		case err != nil || header == 0xffffffff:
			return opt.Value[ACS]{}
		case header&0xffff == acsID:
			_, err := config.ReadAt(word[:], offset+4)
			return opt.If(ACS{binary.LittleEndian.Uint16(word[:]), binary.LittleEndian.Uint16(word[2:])}, err)
		}
		if offset = int64(header >> 20 &^ 3); offset < first {
			return opt.Of(ACS{})
		}
	}
	return opt.Value[ACS]{}
}
