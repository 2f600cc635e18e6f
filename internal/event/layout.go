package event

import (
	"maps"
	"sync"
)

// RawFields maps the names in a layout's format file to fields. A kernel may lack some, or have more.
func (l Layout) RawFields() map[string]RawField { return rawFields()[l] }

// Needs lists the numeric fields without which an event of this layout cannot be used.
func (l Layout) Needs() []Field { return neededFields[l] }

var neededFields = [Layouts][]Field{
	LayoutCM: {CMID}, LayoutCMAttach: {CMID}, LayoutCMEvent: {CMID, CMEvent, Status}, LayoutCMDone: {CMID, Result},
	LayoutICM: {LocalID}, LayoutICMRemote: {RemoteID}, LayoutICMSendErr: {State},
	LayoutMADSend: {Class, Method, Attribute, TID}, LayoutMADSendDone: {RequestTID, WCStatus},
	LayoutMADReceive: {Class, Method, Attribute, TID}, LayoutMADAgent: {HighTID},
	LayoutRoute: {HopCount}, LayoutRouteOPA: {HopCount}, LayoutUMAD: {Class, Method, Attribute, TID},
	LayoutCompletion: {WCStatus}, LayoutQP: {QPNum, QPType}, LayoutQPResult: {Result},
}

type rawNames = map[string]RawField

func joined(parts ...rawNames) rawNames {
	all := rawNames{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

func native(f Field) RawField { return RawField{Field: f} }

// The names are from drivers/infiniband/core/{cma,cm}_trace.h and include/trace/events/{ib_mad,ib_umad,rpcrdma,sunrpc}.h.
var rawFields = sync.OnceValue(func() (layouts [Layouts]rawNames) {
	cm := rawNames{
		"cm_id": native(CMID), "srcaddr": native(Src), "dstaddr": native(Dst), "tos": native(TOS), "qp_num": native(QPNum),
		"pd_id": native(PDID), "send_wr": native(SendDepth), "recv_wr": native(ReceiveDepth), "rc": native(Result),
		"devname": native(Device),
	}
	cmEvent := joined(cm, rawNames{"event": native(CMEvent), "status": native(Status), "result": native(Result)})
	icm := rawNames{
		"local_id": native(LocalID), "remote_id": native(RemoteID), "state": native(State), "lap_state": native(LAPState),
		"reason": native(Reason), "wc_status": native(WCStatus),
	}
	header := rawNames{
		"dev_index": native(DeviceIndex), "port_num": native(Port), "base_version": native(BaseVersion),
		"mgmt_class": native(Class), "class_version": native(ClassVersion), "method": native(Method),
		"class_specific": {ClassSpecific, 2}, "tid": {TID, 8}, "attr_id": {Attribute, 2}, "attr_mod": {AttributeModifier, 4},
		"length": native(Length), "sl": native(SL),
	}
	mad := joined(header, rawNames{
		"status": {MADStatus, 2}, "qp_num": native(QPNum), "wrtid": {RequestTID, 8}, "agent_priv": native(Agent),
		"timeout": native(TimeoutJiffies), "retries_left": native(RetriesLeft), "max_retries": native(MaxRetries),
		"retry": native(Retry), "dlid": native(DLID), "slid": native(SLID), "rqpn": native(RemoteQP),
		"src_qp": native(RemoteQP), "rqkey": native(QKey), "pkey": native(PKey), "wc_status": native(WCStatus),
		"hi_tid": native(HighTID), "mgmt_class_version": native(ClassVersion),
	})
	route := rawNames{
		"mkey": {MKey, 8}, "hop_ptr": native(HopPointer), "hop_cnt": native(HopCount), "initial_path": native(Path),
		"return_path": native(ReturnPath),
	}
	qp := rawNames{
		"device": native(Device), "qp_num": native(QPNum), "qp_type": native(QPType), "mask": native(AttributeMask), "rc": native(Result),
		"qp_state": native(QPState), "port": native(Port), "path_mtu": native(PathMTU), "dest_qp": native(RemoteQP),
		"ah_flags": native(GRH), "ah_type": native(AddressType), "dlid": native(DLID), "sgid_index": native(GIDIndex), "dgid": native(GID),
		"max_rd_atomic": native(InitiatorDepth), "max_dest_rd_atomic": native(ResponderResources), "min_rnr_timer": native(RNRTimer),
		"timeout": native(AckTimeout), "retry_cnt": native(RetryCount), "rnr_retry": native(RNRRetry),
	}
	return [Layouts]rawNames{
		LayoutQP: qp, LayoutQPResult: qp,
		LayoutCM: cm, LayoutCMAttach: cm, LayoutCMEvent: cmEvent, LayoutCMDone: cmEvent,
		LayoutICM: icm, LayoutICMRemote: icm, LayoutICMSendErr: icm,
		LayoutMADSend: mad, LayoutMADSendDone: mad, LayoutMADReceive: mad, LayoutMADAgent: mad,
		LayoutRoute:    joined(route, rawNames{"dr_slid": {RouteSLID, 2}, "dr_dlid": {RouteDLID, 2}}),
		LayoutRouteOPA: joined(route, rawNames{"dr_slid": {RouteSLID, 4}, "dr_dlid": {RouteDLID, 4}}),
		LayoutUMAD: joined(header, rawNames{
			"id": native(AgentID), "status": native(Status), "mad_status": {MADStatus, 2}, "timeout_ms": native(TimeoutMillis),
			"retires": native(MaxRetries), "retries": native(MaxRetries), // "retires" is the kernel's own typo
			"qpn": {RemoteQP, 4}, "qkey": {QKey, 4}, "lid": {LID, 2}, "path_bits": native(PathBits), "grh_present": native(GRH),
			"gid_index": native(GIDIndex), "hop_limit": native(HopLimit), "traffic_class": native(TrafficClass),
			"gid": native(GID), "flow_label": {FlowLabel, 4}, "pkey_index": native(PKeyIndex),
		}),
		LayoutRPC: {
			"addr": native(DstHost), "port": native(DstPort), "rc": native(Result), "connect_status": native(Status),
			"delay": native(DelayJiffies),
		},
		LayoutCompletion: {"cq_id": native(CQID), "status": native(WCStatus), "vendor_err": native(VendorError)},
		LayoutFork:       {"parent_pid": native(ParentPID), "child_pid": native(ChildPID)},
		LayoutMarker:     {"buf": native(Text)},
	}
})
