package snapshot

import (
	"rdmascope/internal/opt"
)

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
