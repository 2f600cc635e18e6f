package ib

import (
	"fmt"
	"strings"
)

// MADClass is the management class of a datagram: IB_MGMT_CLASS_* in include/rdma/ib_mad.h.
type MADClass uint8

// The standard classes.
const (
	ClassSMP         MADClass = 0x01
	ClassSA          MADClass = 0x03
	ClassPerf        MADClass = 0x04
	ClassBoard       MADClass = 0x05
	ClassDevice      MADClass = 0x06
	ClassCM          MADClass = 0x07
	ClassSNMP        MADClass = 0x08
	ClassDeviceAdmin MADClass = 0x10
	ClassBoot        MADClass = 0x11
	ClassBIS         MADClass = 0x12
	ClassCongestion  MADClass = 0x21
	ClassDirectedSMP MADClass = 0x81
)

var classNames = [256]string{
	ClassSMP: "SMP", ClassSA: "SA", ClassPerf: "PerfMgt", ClassBoard: "BM", ClassDevice: "DevMgt", ClassCM: "CM",
	ClassSNMP: "SNMP", ClassDeviceAdmin: "DevAdm", ClassBoot: "BootMgt", ClassBIS: "BIS", ClassCongestion: "CongMgt",
	ClassDirectedSMP: "SMP-DR",
}

func (c MADClass) String() string {
	switch {
	case classNames[c] != "":
		return classNames[c]
	case c >= 0x09 && c <= 0x0f, c >= 0x30 && c <= 0x4f:
		return fmt.Sprintf("Vendor-0x%02x", uint8(c))
	}
	return fmt.Sprintf("0x%02x", uint8(c))
}

// MADMethod is the method of a datagram, with its response bit.
type MADMethod uint8

// The methods that code tells apart.
const (
	MethodSend        MADMethod = 0x03
	MethodTrap        MADMethod = 0x05
	MethodTrapRepress MADMethod = 0x07
	methodResponse    MADMethod = 0x80
)

// IsResponse reports whether a datagram with this method answers another.
func (m MADMethod) IsResponse() bool { return m&methodResponse != 0 || m == MethodTrapRepress }

var (
	commonMethods = [256]string{
		0x01: "Get", 0x02: "Set", 0x03: "Send", 0x05: "Trap", 0x06: "Report", 0x07: "TrapRepress", 0x81: "GetResp",
		0x86: "ReportResp",
	}
	saMethods = [256]string{
		0x12: "GetTable", 0x13: "GetTraceTable", 0x14: "GetMulti", 0x15: "Delete", 0x92: "GetTableResp",
		0x94: "GetMultiResp", 0x95: "DeleteResp",
	}
)

// MethodName names a method of this class, or gives its number.
func (c MADClass) MethodName(m MADMethod) string {
	switch {
	case commonMethods[m] != "":
		return commonMethods[m]
	case c == ClassSA && saMethods[m] != "":
		return saMethods[m]
	}
	return fmt.Sprintf("0x%02x", uint8(m))
}

// Attribute numbers are from include/rdma/ib_smi.h, ib_sa.h and ib_pma.h, and the InfiniBand specification.
var (
	commonAttributes = []string{1: "ClassPortInfo", "Notice", "InformInfo"}
	smpAttributes    = []string{
		0x10: "NodeDescription", "NodeInfo", "SwitchInfo", 0x14: "GUIDInfo", "PortInfo", "P_KeyTable",
		"SLtoVLMappingTable", "VLArbitrationTable", "LinearForwardingTable", "RandomForwardingTable",
		"MulticastForwardingTable", "LinkSpeedWidthPairsTable", 0x20: "SMInfo", 0x30: "VendorDiag", "LedInfo",
		0x33: "PortInfoExtended",
	}
	saAttributes = []string{
		0x11: "NodeRecord", "PortInfoRecord", "SLtoVLMappingTableRecord", "SwitchInfoRecord",
		"LinearForwardingTableRecord", "RandomForwardingTableRecord", "MulticastForwardingTableRecord", "SMInfoRecord",
		"LinkSpeedWidthPairsTableRecord", 0x20: "LinkRecord", 0x30: "GUIDInfoRecord", "ServiceRecord",
		0x33: "P_KeyTableRecord", 0x35: "PathRecord", "VLArbitrationTableRecord", 0x38: "MCMemberRecord", "TraceRecord",
		"MultiPathRecord", "ServiceAssociationRecord", 0xf3: "InformInfoRecord",
	}
	perfAttributes = []string{
		0x10: "PortSamplesControl", "PortSamplesResult", "PortCounters", 0x15: "PortRcvErrorDetails",
		"PortXmitDiscardDetails", "PortOpRcvCounters", "PortFlowCtlCounters", "PortVLOpPackets", "PortVLOpData",
		"PortVLXmitFlowCtlUpdateErrors", "PortVLXmitWaitCounters", "PortCountersExtended", "PortSamplesResultExtended",
		"PortExtendedSpeedsCounters", 0x30: "SwPortVLCongestion", "PortRcvConCtrl", "PortSLRcvFECN", "PortSLRcvBECN",
		"PortXmitConCtrl", "PortVLXmitTimeCong", "PortXmitDataSL", "PortRcvDataSL",
	}
	boardAttributes = []string{
		0x10: "BKeyInfo", 0x20: "WriteVPD", "ReadVPD", "ResetIBML", "SetModulePMControl", "GetModulePMControl",
		"SetUnitPMControl", "GetUnitPMControl", "SetIOCPMControl", "GetIOCPMControl", "SetModuleState",
		"SetModuleAttention", "GetModuleStatus", "IB2IBML", "IB2CME", "IB2MME", "OEM",
	}
	deviceAttributes = []string{
		0x10: "IOUnitInfo", "IOControllerProfile", "ServiceEntries", 0x20: "DiagnosticTimeout", "PrepareToTest",
		"TestDeviceOnce", "TestDeviceLoop", "DiagCode",
	}
	snmpAttributes       = []string{0x10: "CommunityInfo", "PduInfo"}
	congestionAttributes = []string{
		0x11: "CongestionInfo", "CongestionKeyInfo", "CongestionLog", "SwitchCongestionSetting",
		"SwitchPortCongestionSetting", "CACongestionSetting", "CongestionControlTable", "TimeStamp",
	}
	classAttributes = [256]*[]string{
		ClassSMP: &smpAttributes, ClassDirectedSMP: &smpAttributes, ClassSA: &saAttributes, ClassPerf: &perfAttributes,
		ClassBoard: &boardAttributes, ClassDevice: &deviceAttributes, ClassSNMP: &snmpAttributes,
		ClassCongestion: &congestionAttributes,
	}
)

// AttributeName names an attribute of this class, or gives its number.
func (c MADClass) AttributeName(attribute uint16) string {
	if message, ok := CMMessageOf(attribute); ok && c == ClassCM {
		return message.String()
	}
	for _, names := range []*[]string{classAttributes[c], &commonAttributes} {
		if names != nil && int(attribute) < len(*names) && (*names)[attribute] != "" {
			return (*names)[attribute]
		}
	}
	return fmt.Sprintf("0x%04x", attribute)
}

// ErrorBits is a status without the bit in which a directed-route SMP keeps its direction.
func (c MADClass) ErrorBits(status uint16) uint16 {
	if c == ClassDirectedSMP {
		return status &^ 0x8000
	}
	return status
}

var (
	invalidFieldMeanings = []string{
		1: "class version not supported", "method not supported", "method and attribute not supported together",
		7: "invalid value in the attribute or its modifier",
	}
	saStatusMeanings = []string{
		1: "the SA is out of resources", "invalid request", "no such record", "too many records", "invalid GID",
		"too few components", "request denied", "priority suggested",
	}
)

// StatusMeaning says a datagram's status in plain words.
func (c MADClass) StatusMeaning(status uint16) string {
	status = c.ErrorBits(status)
	if status == 0 {
		return "success"
	}
	var parts []string
	if status&1 != 0 {
		parts = append(parts, "busy")
	}
	if status&2 != 0 {
		parts = append(parts, "redirect required")
	}
	if code := int(status >> 2 & 7); code != 0 {
		parts = append(parts, nameIn(invalidFieldMeanings, code, "invalid field code"))
	}
	switch code := int(status >> 8); {
	case code != 0 && c == ClassSA:
		parts = append(parts, nameIn(saStatusMeanings, code, "SA code"))
	case code != 0:
		parts = append(parts, nameIn(nil, code, "class code"))
	case parts == nil:
		return "reserved bits set"
	}
	return strings.Join(parts, ", ")
}
