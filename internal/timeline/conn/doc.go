// Package conn turns events into connections, each with its outcome and its cause. Builder reads whole files, and
// Live follows a running trace.
//
// # How a connection's ends are matched
//
// An End is one side of a connection as its own host's trace shows it. The kernel describes an end in three trace
// systems that have no key in common:
//
//	rdma_cma  the cm_id's number, and both addresses
//	ib_cma    the two communication ids
//	ib_mad    the transaction id (tid)
//
// Two facts about the kernel tie them together. First, an rdma_cm call, the ib_cm event that it leads to and the MAD
// that carries the message follow each other in one thread, so the tracker remembers what each thread did last. Second,
// the low half of a tid is the communication id of the end that began the exchange, so a MAD that is received, or
// sent again from another thread, finds its end by id.
//
// A message can arrive before the call that proves whose it is: a server's REQ comes before its cm_id exists. Such
// events are gathered in an End of their own, which is fused into the real one when the proof comes. Code that keeps
// an *End must follow fusions with current. If the proof never comes, because the server never answered or the trace
// began too late, infer.go matches by order and time, and marks the steps as Inferred.
//
// Two ends in one trace, as on loopback, are paired when one's local id is the other's remote id, or their addresses
// mirror each other. Ends in different traces, and the Wires of captures, are joined by merge.go. It goes by ids and
// addresses and never by time, because each source has its own clock, and it refuses a match that anything contradicts.
package conn
