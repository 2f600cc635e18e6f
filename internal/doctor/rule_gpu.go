package doctor

import (
	"fmt"
	"slices"

	"rdmascope/internal/snapshot"
)

const (
	acsRedirect  ID = "acs-redirect"
	noPeerMemory ID = "no-peer-memory"
)

func gpuRule() *Rule {
	return &Rule{Number: 14, Name: "gpudirect", Title: "GPUDirect", examine: examineGPUs, Kinds: []Kind{
		{ID: acsRedirect, noun: "bridge", Meaning: "PCIe ACS sends traffic between a GPU and an adapter through the root complex."},
		{ID: noPeerMemory, noun: "host", Meaning: "GPU memory cannot be registered: there is neither a peer-memory module nor dma-buf."},
	}}
}

// bridgesAbove lists them from the nearest up to the root port.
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
	adapters := filter(h.present(), func(d *snapshot.Device) bool { return !d.Soft() })
	if len(adapters) > 0 && len(h.PCI) == 0 {
		h.skip("GPUDirect", "the PCI topology is not at hand")
	}
	if len(gpus) == 0 || len(adapters) == 0 {
		return
	}
	for _, gpu := range gpus {
		for _, adapter := range adapters {
			examineACS(h, gpu, adapter)
		}
	}
	const nvidia = 0x10de
	switch {
	case !slices.ContainsFunc(gpus, func(f snapshot.PCIFunction) bool { return f.Vendor.V == nvidia }):
	case h.hasModule("nvidia_peermem") || h.hasModule("nv_peer_mem") || h.Host.DMABuf.V:
	case !h.Host.DMABuf.OK || !h.Has(snapshot.SourceModules, ""):
		h.skip("peer memory and dma-buf", "the kernel's modules and symbols are not at hand")
	default:
		h.found(observation{
			id: noPeerMemory, severity: Warning, subject: h.name, summary: "GPU memory cannot be registered for RDMA, so data is copied through host memory.",
			evidence: []string{"neither nvidia_peermem nor nv_peer_mem is loaded", "the kernel lacks ib_umem_dmabuf_get"},
			fix:      advise("Load the peer-memory module, or use a kernel with dma-buf for RDMA and the open GPU driver.").run("modprobe nvidia_peermem"),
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
				id: acsRedirect, severity: Warning, subject: bridge.Address,
				summary:  fmt.Sprintf("ACS on bridge %s sends traffic between GPU %s and %s through the root complex.", bridge.Address, gpu.Address, adapter.Name),
				evidence: []string{fmt.Sprintf("%s: ACS control %#04x, with request or completion redirect", bridge.Address, bridge.ACS.V.Control)},
				fix: advise("Turn ACS off, unless devices are passed to virtual machines, which rely on it: then enable ATS on the adapter.").
					run("setpci -s %s ECAP_ACS+0x6.w=0000", bridge.Address),
			})
		}
	}
}
