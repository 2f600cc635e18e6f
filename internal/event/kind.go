package event

import (
	"strings"
	"sync"
)

// Kind is which tracepoint fired, or what sort of packet was seen.
type Kind uint8

// The kinds. A tracepoint's constant follows its name in the kernel.
const (
	Other Kind = iota // an RDMA event that is shown but not interpreted
	Lost              // the ring buffer overflowed just before this point

	CMAttach
	CMDestroy
	CMEventHandler
	CMEventDone
	CMReqHandler
	CMSendReq
	CMSendRep
	CMSendRTU
	CMSendRej
	CMSendMRA
	CMSendSIDRReq
	CMSendSIDRRep
	CMDisconnect
	CMSentDreq
	CMSentDrep
	CMQPCreate
	CMQPDestroy

	ICMSendReq
	ICMSendRep
	ICMSendRTU
	ICMSendRej
	ICMSendMRA
	ICMSendDreq
	ICMSendDrep
	ICMSendSIDRReq
	ICMSendSIDRRep
	ICMSendDupReq
	ICMSendDupRep
	ICMIssueRej
	ICMIssueDrep
	ICMDreqSkipped
	ICMSendRepErr
	ICMSendRTUErr
	ICMSendDrepErr
	ICMSendRejErr
	ICMSendMRAErr
	ICMEstablishErr
	ICMNoListenerErr
	ICMRepUnknownErr
	ICMDreqUnknownErr
	ICMRejUnknownErr
	ICMMRAUnknownErr
	ICMQPInitErr
	ICMQPRTRErr
	ICMQPRTSErr
	ICMStaleConnErr
	ICMNoPrivErr
	ICMRemoteNoPrivErr
	ICMInsertFailedErr
	ICMHandlerErr
	ICMMADSendErr

	MADSend
	MADResend // a send that had to wait for room in the queue, not a retry
	MADError
	MADSendDone
	MADReceive
	MADSendAgent
	MADReceiveAgent
	MADCreateAgent
	MADUnregisterAgent
	MADRouteIn
	MADRouteOut
	MADRouteInOPA
	MADRouteOutOPA
	UMADWrite
	UMADReadReceived
	UMADReadSent

	RPCConnect
	RPCDisconnectAuto
	RPCDisconnectForce
	RPCDisconnectDone
	RPCRDMAScheduleConnect
	RPCRDMAConnect
	RPCRDMADisconnect
	RPCRDMASendDone
	RPCRDMAReceiveDone

	// The kprobe events that package record defines. A result follows its call in the same thread.
	QPModify
	QPModified
	QPDestroy
	QPQuery
	QPQueried

	ProcessFork // sched_process_fork, which also announces threads
	Marker      // a line written to trace_marker

	MADPacket
	DataPacket
	kinds
)

// Layout is a set of kinds that share their fields, as an event class does in the kernel.
type Layout uint8

// The layouts.
const (
	LayoutNone Layout = iota
	LayoutCM
	LayoutCMAttach
	LayoutCMEvent
	LayoutCMDone
	LayoutICM
	LayoutICMRemote
	LayoutICMSendErr
	LayoutMADSend
	LayoutMADSendDone
	LayoutMADReceive
	LayoutMADAgent
	LayoutRoute
	LayoutRouteOPA
	LayoutUMAD
	LayoutRPC
	LayoutCompletion
	LayoutQP
	LayoutQPResult
	LayoutFork
	LayoutMarker
	Layouts
)

type kindInfo struct {
	name   string
	layout Layout
}

var kindInfos = [kinds]kindInfo{
	Other: {"other", LayoutNone}, Lost: {"lost", LayoutNone},
	MADPacket: {"mad_packet", LayoutNone}, DataPacket: {"data_packet", LayoutNone},

	CMAttach: {"cm_id_attach", LayoutCMAttach}, CMDestroy: {"cm_id_destroy", LayoutCM},
	CMEventHandler: {"cm_event_handler", LayoutCMEvent}, CMEventDone: {"cm_event_done", LayoutCMDone},
	CMReqHandler: {"cm_req_handler", LayoutCM}, CMSendReq: {"cm_send_req", LayoutCM},
	CMSendRep: {"cm_send_rep", LayoutCM}, CMSendRTU: {"cm_send_rtu", LayoutCM},
	CMSendRej: {"cm_send_rej", LayoutCM}, CMSendMRA: {"cm_send_mra", LayoutCM},
	CMSendSIDRReq: {"cm_send_sidr_req", LayoutCM}, CMSendSIDRRep: {"cm_send_sidr_rep", LayoutCM},
	CMDisconnect: {"cm_disconnect", LayoutCM}, CMSentDreq: {"cm_sent_dreq", LayoutCM},
	CMSentDrep: {"cm_sent_drep", LayoutCM}, CMQPCreate: {"cm_qp_create", LayoutCM},
	CMQPDestroy: {"cm_qp_destroy", LayoutCM},

	ICMSendReq: {"icm_send_req", LayoutICM}, ICMSendRep: {"icm_send_rep", LayoutICM},
	ICMSendRTU: {"icm_send_rtu", LayoutICM}, ICMSendRej: {"icm_send_rej", LayoutICM},
	ICMSendMRA: {"icm_send_mra", LayoutICM}, ICMSendDreq: {"icm_send_dreq", LayoutICM},
	ICMSendDrep: {"icm_send_drep", LayoutICM}, ICMSendSIDRReq: {"icm_send_sidr_req", LayoutICM},
	ICMSendSIDRRep: {"icm_send_sidr_rep", LayoutICM}, ICMSendDupReq: {"icm_send_dup_req", LayoutICM},
	ICMSendDupRep: {"icm_send_dup_rep", LayoutICM}, ICMIssueRej: {"icm_issue_rej", LayoutICM},
	ICMIssueDrep: {"icm_issue_drep", LayoutICM}, ICMDreqSkipped: {"icm_dreq_skipped", LayoutICM},
	ICMSendRepErr: {"icm_send_rep_err", LayoutICM}, ICMSendRTUErr: {"icm_send_cm_rtu_err", LayoutICM},
	ICMSendDrepErr: {"icm_send_drep_err", LayoutICM}, ICMSendRejErr: {"icm_send_unknown_rej_err", LayoutICM},
	ICMSendMRAErr: {"icm_send_mra_unknown_err", LayoutICM}, ICMEstablishErr: {"icm_establish_err", LayoutICM},
	ICMNoListenerErr: {"icm_no_listener_err", LayoutICM}, ICMRepUnknownErr: {"icm_rep_unknown_err", LayoutICM},
	ICMDreqUnknownErr: {"icm_dreq_unknown_err", LayoutICM}, ICMRejUnknownErr: {"icm_rej_unknown_err", LayoutICM},
	ICMMRAUnknownErr: {"icm_mra_unknown_err", LayoutICM}, ICMQPInitErr: {"icm_qp_init_err", LayoutICM},
	ICMQPRTRErr: {"icm_qp_rtr_err", LayoutICM}, ICMQPRTSErr: {"icm_qp_rts_err", LayoutICM},
	ICMStaleConnErr: {"icm_staleconn_err", LayoutICM}, ICMNoPrivErr: {"icm_no_priv_err", LayoutICM},
	ICMRemoteNoPrivErr: {"icm_remote_no_priv_err", LayoutICMRemote},
	ICMInsertFailedErr: {"icm_insert_failed_err", LayoutICMRemote},
	ICMHandlerErr:      {"icm_handler_err", LayoutNone}, ICMMADSendErr: {"icm_mad_send_err", LayoutICMSendErr},

	MADSend: {"ib_mad_ib_send_mad", LayoutMADSend}, MADResend: {"ib_mad_send_done_resend", LayoutMADSend},
	MADError: {"ib_mad_error_handler", LayoutMADSend}, MADSendDone: {"ib_mad_send_done_handler", LayoutMADSendDone},
	MADReceive:   {"ib_mad_recv_done_handler", LayoutMADReceive},
	MADSendAgent: {"ib_mad_send_done_agent", LayoutMADAgent}, MADReceiveAgent: {"ib_mad_recv_done_agent", LayoutMADAgent},
	MADCreateAgent: {"ib_mad_create_agent", LayoutMADAgent}, MADUnregisterAgent: {"ib_mad_unregister_agent", LayoutMADAgent},
	MADRouteIn: {"ib_mad_handle_ib_smi", LayoutRoute}, MADRouteOut: {"ib_mad_handle_out_ib_smi", LayoutRoute},
	MADRouteInOPA: {"ib_mad_handle_opa_smi", LayoutRouteOPA}, MADRouteOutOPA: {"ib_mad_handle_out_opa_smi", LayoutRouteOPA},
	UMADWrite: {"ib_umad_write", LayoutUMAD}, UMADReadReceived: {"ib_umad_read_recv", LayoutUMAD},
	UMADReadSent: {"ib_umad_read_send", LayoutUMAD},

	RPCConnect: {"xprt_connect", LayoutRPC}, RPCDisconnectAuto: {"xprt_disconnect_auto", LayoutRPC},
	RPCDisconnectForce: {"xprt_disconnect_force", LayoutRPC}, RPCDisconnectDone: {"xprt_disconnect_done", LayoutRPC},
	RPCRDMAScheduleConnect: {"xprtrdma_op_connect", LayoutRPC}, RPCRDMAConnect: {"xprtrdma_connect", LayoutRPC},
	RPCRDMADisconnect: {"xprtrdma_disconnect", LayoutRPC}, RPCRDMASendDone: {"xprtrdma_wc_send", LayoutCompletion},
	RPCRDMAReceiveDone: {"xprtrdma_wc_receive", LayoutCompletion},

	QPModify: {"rdmascope_qp_modify", LayoutQP}, QPModified: {"rdmascope_qp_modified", LayoutQPResult},
	QPDestroy: {"rdmascope_qp_destroy", LayoutQP}, QPQuery: {"rdmascope_qp_query", LayoutQP},
	QPQueried: {"rdmascope_qp_queried", LayoutQPResult},

	ProcessFork: {"sched_process_fork", LayoutFork}, Marker: {"print", LayoutMarker},
}

func (k Kind) String() string { return kindInfos[k].name }

// Layout says which fields events of this kind have.
func (k Kind) Layout() Layout { return kindInfos[k].layout }

// IsRDMACM reports whether k is of the rdma_cma system.
func (k Kind) IsRDMACM() bool { return k >= CMAttach && k <= CMQPDestroy }

// IsIBCM reports whether k is of the ib_cma system.
func (k Kind) IsIBCM() bool { return k >= ICMSendReq && k <= ICMMADSendErr }

// IsError reports whether k is one of the icm_*_err events.
func (k Kind) IsError() bool { return k >= ICMSendRepErr && k <= ICMMADSendErr }

// IsMAD reports whether k is about management datagrams.
func (k Kind) IsMAD() bool { return k >= MADSend && k <= UMADReadSent || k == MADPacket }

// IsRPC reports whether k is of the sunrpc or rpcrdma system.
func (k Kind) IsRPC() bool { return k >= RPCConnect && k <= RPCRDMAReceiveDone }

// IsQP reports whether k is one of our own kprobe events about QPs.
func (k Kind) IsQP() bool { return k >= QPModify && k <= QPQueried }

// IsRDMA is false for the kinds that a host without RDMA emits too.
func (k Kind) IsRDMA() bool {
	return k != Lost && k != ProcessFork && k != Marker && (k < RPCConnect || k > RPCDisconnectDone)
}

var kindsByName = sync.OnceValue(func() map[string]Kind {
	byName := map[string]Kind{
		// Later kernels renamed these two.
		"cm_prepare_mra": CMSendMRA, "icm_prepare_mra_unknown_err": ICMSendMRAErr,
	}
	for kind := CMAttach; kind < MADPacket; kind++ {
		byName[kind.String()] = kind
	}
	for name := range strings.FieldsSeq(`cm_id_create cm_add_one cm_remove_one cq_alloc cq_alloc_error cq_drain_complete
		cq_free cq_modify cq_poll cq_process cq_reschedule cq_schedule mr_alloc mr_dereg mr_integ_alloc`) {
		byName[name] = Other
	}
	return byName
})

// KindOf looks up a tracepoint by name. It is false for one that has nothing to do with RDMA.
func KindOf(name []byte) (Kind, bool) {
	if kind, ok := kindsByName()[string(name)]; ok {
		return kind, true
	}
	for _, prefix := range []string{"icm_", "ib_mad_", "ib_umad_", "xprtrdma_", "svcrdma_", "rpcrdma_"} {
		if len(name) > len(prefix) && string(name[:len(prefix)]) == prefix {
			return Other, true
		}
	}
	return Other, false
}
