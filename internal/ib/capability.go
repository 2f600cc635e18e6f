package ib

import (
	"math/bits"
	"strconv"
)

// deviceCapabilities names the bits of enum ib_device_cap_flags in include/rdma/ib_verbs.h, also those since retired.
var deviceCapabilities = [64]string{
	"RESIZE_MAX_WR", "BAD_PKEY_CNTR", "BAD_QKEY_CNTR", "RAW_MULTI", "AUTO_PATH_MIG", "CHANGE_PHY_PORT", "UD_AV_PORT_ENFORCE",
	"CURR_QP_STATE_MOD", "SHUTDOWN_PORT", "INIT_TYPE", "PORT_ACTIVE_EVENT", "SYS_IMAGE_GUID", "RC_RNR_NAK_GEN", "SRQ_RESIZE",
	"N_NOTIFY_CQ", "LOCAL_DMA_LKEY", 17: "MEM_WINDOW", "UD_IP_CSUM", "UD_TSO", "XRC", "MEM_MGT_EXTENSIONS",
	"BLOCK_MULTICAST_LOOPBACK", "MEM_WINDOW_TYPE_2A", "MEM_WINDOW_TYPE_2B", "RC_IP_CSUM", "RAW_IP_CSUM", "CROSS_CHANNEL",
	29: "MANAGED_FLOW_STEERING", "SIGNATURE_HANDOVER", "ON_DEMAND_PAGING", "SG_GAPS_REG", "VIRTUAL_FUNCTION", "RAW_SCATTER_FCS",
	"RDMA_NETDEV_OPA_VNIC", "PCI_WRITE_END_PADDING", 38: "FLUSH_GLOBAL", "FLUSH_PERSISTENT", "ATOMIC_WRITE",
}

// portCapabilities names the bits of an InfiniBand port's two capability masks: include/rdma/ib_mad.h.
var portCapabilities = [64]string{
	1: "SM", "NOTICE", "TRAP", "OPT_IPD", "AUTO_MIGR", "SL_MAP", "MKEY_NVRAM", "PKEY_NVRAM", "LED_INFO", "SM_DISABLED",
	"SYS_IMAGE_GUID", "PKEY_SW_EXT_PORT_TRAP", "CABLE_INFO", "EXTENDED_SPEEDS", "CAP_MASK2", "CM", "SNMP_TUNNEL", "REINIT",
	"DEVICE_MGMT", "VENDOR_CLASS", "DR_NOTICE", "CAP_MASK_NOTICE", "BOOT_MGMT", "LINK_LATENCY", "CLIENT_REG",
	"OTHER_LOCAL_CHANGES", "LINK_SPEED_WIDTH", "VENDOR_SPECIFIC_MADS", "MCAST_PKEY_TRAP", "MCAST_FDB_TOP", "HIERARCHY_INFO",
	"SET_NODE_DESC", "EXT_INFO", "VIRT", "SWITCH_PORT_STATE_TABLE", "LINK_WIDTH_2X", "LINK_SPEED_HDR", 42: "LINK_SPEED_NDR",
}

// DeviceCapabilities names the flags that are set.
func DeviceCapabilities(flags uint64) []string { return flagNames(&deviceCapabilities, flags) }

// PortCapabilities names the flags that are set.
func PortCapabilities(flags uint64) []string { return flagNames(&portCapabilities, flags) }

func flagNames(names *[64]string, flags uint64) []string {
	set := []string{}
	for ; flags != 0; flags &= flags - 1 {
		bit := bits.TrailingZeros64(flags)
		if names[bit] == "" {
			set = append(set, "BIT_"+strconv.Itoa(bit))
		} else {
			set = append(set, names[bit])
		}
	}
	return set
}
