package doctor

import (
	"fmt"
	"slices"

	"rdmascope/internal/snapshot"
)

const pkeyUnusable ID = "pkey-unusable"

func pkeyRule() *Rule {
	return &Rule{Number: 15, Name: "pkey", Title: "P_Key index 0", examine: examinePKeys, Kinds: []Kind{
		{ID: pkeyUnusable, noun: "port", Meaning: "P_Key index 0, which programs use by default, is empty or a limited member's."},
	}}
}

func examinePKeys(h *host) {
	for _, p := range filter(h.ports, func(p *port) bool { return p.infiniBand() && p.active() }) {
		if p.PKeys == nil {
			h.skip("P_Keys", h.why(snapshot.SourcePKeys, p.device.Name), p.device.Name)
			continue
		}
		keys := p.PKeys.Entries
		filled := len(keys) > 0 && keys[0].Index == 0
		if slices.Contains(p.PKeys.Unreadable, 0) {
			h.skip("P_Keys", "index 0 could not be read", p.device.Name)
			continue
		} else if filled && keys[0].FullMember() {
			continue
		}
		o := observation{
			id: pkeyUnusable, severity: Error, subject: p.String(), device: p.device.Name,
			summary:  fmt.Sprintf("P_Key index 0 of %s is empty, and programs use it by default.", p),
			evidence: each(keys, func(k snapshot.PKey) string { return fmt.Sprintf("%s P_Key %d: %#04x", p, k.Index, k.Key) }),
			fix:      advise("Make the port a full member of a partition, in the subnet manager's partitions.conf."),
		}
		if filled {
			o.severity, o.summary = Warning, fmt.Sprintf("P_Key index 0 of %s is a limited member's, which cannot talk to another such.", p)
		} else {
			o.evidence = append([]string{p.String() + " P_Key 0: empty"}, o.evidence...)
		}
		if i := slices.IndexFunc(keys, snapshot.PKey.FullMember); i >= 0 {
			o.fix = advise("Start jobs with the partition that the port is a full member of.").
				run("export NCCL_IB_PKEY=%s UCX_IB_PKEY=%s", keys[i].Index, fmt.Sprintf("%#x", keys[i].Key&0x7fff))
			if v := h.main(); v != nil && (v.Environment["NCCL_IB_PKEY"] == fmt.Sprint(keys[i].Index) || v.Environment["UCX_IB_PKEY"] != "") {
				o.severity = Info
			}
		}
		h.found(o)
	}
}
