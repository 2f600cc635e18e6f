package doctor

import (
	"fmt"
	"slices"

	"rdmascope/internal/consumer"
	"rdmascope/internal/finding"
	"rdmascope/internal/snapshot"
)

func pkeyRule() rule {
	return rule{examine: examinePKeys, finds: []finding.ID{finding.PKeyUnusable}}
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
		}
		if filled && keys[0].FullMember() {
			continue
		}
		o := observation{
			id: finding.PKeyUnusable, severity: finding.Error, subject: p.String(), device: p.device.Name,
			summary:  fmt.Sprintf("P_Key index 0 of %s is empty, and programs use it by default.", p),
			evidence: each(keys, func(k snapshot.PKey) string { return fmt.Sprintf("%s P_Key %d: %#04x", p, k.Index, k.Key) }),
		}
		if filled {
			o.severity, o.summary = finding.Warning, fmt.Sprintf("P_Key index 0 of %s gives only limited membership, and two limited members cannot talk to each other.", p)
		} else {
			o.evidence = append([]string{p.String() + " P_Key 0: empty"}, o.evidence...)
		}
		if i := slices.IndexFunc(keys, snapshot.PKey.FullMember); i >= 0 {
			choosers, full := consumer.PortChoosers(), keys[i]
			o.fix = finding.FixUsePartition(each(choosers, func(c *consumer.PortChooser) string { return c.PKeyAssignment(full.Index, full.Key) }))
			if v := h.main(); v != nil && slices.ContainsFunc(keys, v.choosesFullMembership) {
				o.severity = finding.Info
			}
		}
		if p.carriesWork() {
			o.severity = finding.Info // its programs have found a partition that works
		}
		p.report(o)
	}
}

func (v *view) choosesFullMembership(key snapshot.PKey) bool {
	return key.FullMember() && slices.ContainsFunc(consumer.PortChoosers(), func(c *consumer.PortChooser) bool {
		return c.ChoosesPKey(v.Environment, key.Index, key.Key)
	})
}
