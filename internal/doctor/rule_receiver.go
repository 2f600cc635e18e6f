package doctor

import (
	"fmt"

	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
)

const receiverNotReady ID = "receiver-not-ready"

func receiverRule() *Rule {
	return &Rule{Number: 4, Name: "receiver", Title: "Receiver not ready", examine: examineReceivers, Kinds: []Kind{
		{ID: receiverNotReady, noun: "port", Meaning: "Messages arrive for which no receive is posted, here or at a peer."},
	}}
}

// The counters of rxe, mlx5, mlx4, bnxt_re and irdma.
var (
	noBufferCounters = []string{"send_rnr_err", "out_of_buffer", "rq_num_rnr", "rx_out_of_buffer", "res_oob_drop_count", "RNR sent"}
	rnrNAKCounters   = []string{"rcvd_rnr_err", "rnr_nak_retry_err", "sq_num_rnr", "rnr_naks_rcvd", "RNR received"}
	rnrSpentCounters = []string{"retry_rnr_exceeded_err", "req_rnr_retries_exceeded", "sq_num_rree"}
)

func examineReceivers(h *host) {
	const what = "counters that rise now: RNR, retries, loss, flaps and pauses"
	if len(h.ports) > 0 && h.window.before == nil {
		h.skip(what, oneSample)
	} else if len(h.ports) > 0 {
		h.lacks(what, snapshot.SourceCounters)
	}
	for _, p := range h.ports {
		here, there, spent := h.window.rose(p, noBufferCounters...), h.window.rose(p, rnrNAKCounters...), h.window.rose(p, rnrSpentCounters...)
		if len(here)+len(there)+len(spent) == 0 {
			continue
		}
		users := filter(h.ends, func(e *end) bool { return e.on(p) && e.qpIn(ib.QPStateRTS) })
		o := observation{
			id: receiverNotReady, subject: p.String(), device: p.device.Name,
			severity: severityIf(len(spent) > 0 || len(users) > 0 && len(filter(users, (*end).moved)) == 0, Error, Warning),
			summary:  fmt.Sprintf("A peer of %s has no receive posted for what is sent to it.", p),
			evidence: append(append(append(here, there...), spent...).lines(), describe(users)...),
			fix:      advise("The receiving program must post receives before its peer sends, and more of them; check that it is not stopped or starved. An RNR retry count of 7 makes the sender wait for it."),
		}
		if len(here) > 0 {
			o.variant, o.summary = "here", fmt.Sprintf("Messages arrive on %s for which no receive is posted.", p)
		}
		h.found(o)
	}
}
