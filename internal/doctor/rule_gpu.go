package doctor

import (
	"fmt"
	"slices"
	"strings"

	"rdmascope/internal/driver"
	"rdmascope/internal/finding"
	"rdmascope/internal/snapshot"
)

func gpuRule() rule {
	return rule{examine: examineGPUs, finds: []finding.ID{finding.ACSRedirect, finding.NoPeerMemory}}
}

// bridgesAbove lists the bridges above a PCI function, from the nearest up to the root port.
func (h *host) bridgesAbove(address string) []snapshot.PCIFunction {
	var bridges []snapshot.PCIFunction
	f, _ := h.function(address)
	for found := true; found && len(bridges) < len(h.PCI); {
		if f, found = h.function(f.Bridge); found {
			bridges = append(bridges, f)
		}
	}
	return bridges
}

func examineGPUs(h *host) {
	gpus := filter(h.PCI, func(f snapshot.PCIFunction) bool { return f.GPU })
	adapters := filter(h.present(), func(d *snapshot.Device) bool { return !driver.Named(d.Driver).Soft })
	if len(adapters) > 0 && len(h.PCI) == 0 {
		h.skipMinor(minorGap{what: "GPUDirect", why: "the PCI topology was not read"})
	}
	if len(gpus) == 0 || len(adapters) == 0 {
		return
	}
	for _, gpu := range gpus {
		for _, adapter := range adapters {
			examineACS(h, gpu, adapter)
		}
	}
	for _, peer := range driver.PeerMemories() {
		if slices.ContainsFunc(gpus, func(f snapshot.PCIFunction) bool { return f.Vendor.V == peer.Vendor }) {
			examinePeerMemory(h, peer.Modules)
		}
	}
}

func examinePeerMemory(h *host, modules []string) {
	switch {
	case slices.ContainsFunc(modules, h.hasModule) || h.Host.DMABuf.V:
	case !h.Host.DMABuf.OK || !h.Has(snapshot.SourceModules, ""):
		h.skip("peer memory and dma-buf", "the kernel's modules and symbols were not read")
	default:
		h.found(observation{
			id: finding.NoPeerMemory, severity: finding.Warning, subject: h.name,
			summary:  "GPU memory cannot be registered for RDMA, so data is copied through host memory.",
			evidence: []string{"neither " + strings.Join(modules, " nor ") + " is loaded", "the kernel lacks ib_umem_dmabuf_get"},
			fix:      finding.NoPeerMemory.Fix().Run("modprobe %s", modules[0]),
		})
	}
}

// examineACS looks at the bridges below the one that both share. Without one, traffic crosses the root complex anyway.
func examineACS(h *host, gpu snapshot.PCIFunction, adapter *snapshot.Device) {
	ours, theirs := h.bridgesAbove(adapter.PCI), h.bridgesAbove(gpu.Address)
	shared := slices.IndexFunc(ours, func(f snapshot.PCIFunction) bool { return slices.Contains(theirs, f) })
	if shared < 0 {
		return
	}
	for _, bridge := range slices.Concat(ours[:shared], theirs[:slices.Index(theirs, ours[shared])]) {
		if !bridge.ACS.OK {
			h.skip("PCIe ACS", "reading it needs root", bridge.Address)
		} else if bridge.ACS.V.Redirects() {
			h.found(observation{
				id: finding.ACSRedirect, severity: finding.Warning, subject: bridge.Address,
				summary:  fmt.Sprintf("ACS on bridge %s sends traffic between GPU %s and %s through the root complex.", bridge.Address, gpu.Address, adapter.Name),
				evidence: []string{fmt.Sprintf("%s: ACS control %#04x, with request or completion redirect", bridge.Address, bridge.ACS.V.Control)},
				fix: finding.ACSRedirect.Fix().
					Run("setpci -s %s ECAP_ACS+0x6.w=0000", bridge.Address),
			})
		}
	}
}
