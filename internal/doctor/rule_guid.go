package doctor

import "fmt"

const guidZero ID = "guid-zero"

func guidRule() *Rule {
	return &Rule{Number: 11, Name: "guid", Title: "A zero node GUID", examine: examineGUIDs, Kinds: []Kind{
		{ID: guidZero, noun: "device", Meaning: "A virtual function's node GUID is zero."},
	}}
}

func examineGUIDs(h *host) {
	for _, p := range h.ports {
		d := p.device
		if !d.NodeGUID.OK {
			h.skip("the node GUID", "sysfs does not give it", d.Name)
		}
		// Inside a virtual machine nothing marks a virtual function, but no other adapter lacks a GUID.
		if !d.NodeGUID.OK || d.NodeGUID.V != 0 || d.Soft() || !p.roce() && !p.infiniBand() {
			continue
		}
		o := observation{
			id: guidZero, severity: severityIf(p.active() || p.inUse(), Error, Warning), subject: d.Name, device: d.Name,
			summary:  fmt.Sprintf("The node GUID of %s is zero, so librdmacm cannot tell it from other devices.", d.Name),
			evidence: []string{d.Name + ": node_guid 0000:0000:0000:0000"},
			fix:      advise("On the physical function's host: ip link set PF vf N mac MAC. Then bind the virtual function to its driver again."),
		}
		if p.infiniBand() {
			o.fix = advise("On the physical function's host: ip link set PF vf N node_guid GUID port_guid GUID. Then bind the virtual function to its driver again.")
		}
		if f, _ := h.function(d.PCI); f.PhysicalFunction != "" {
			o.evidence = append(o.evidence, fmt.Sprintf("%s is a virtual function of %s", d.PCI, f.PhysicalFunction))
		}
		h.found(o)
	}
}
