package nldev

// command is enum rdma_nldev_command in include/uapi/rdma/rdma_netlink.h. A test holds the numbers against that header.
type command uint16

const (
	cmdGet          command = 1  // RDMA_NLDEV_CMD_GET
	cmdNewlink      command = 3  // RDMA_NLDEV_CMD_NEWLINK
	cmdDellink      command = 4  // RDMA_NLDEV_CMD_DELLINK
	cmdPortGet      command = 5  // RDMA_NLDEV_CMD_PORT_GET
	cmdSysGet       command = 6  // RDMA_NLDEV_CMD_SYS_GET
	cmdResGet       command = 9  // RDMA_NLDEV_CMD_RES_GET
	cmdResQPGet     command = 10 // RDMA_NLDEV_CMD_RES_QP_GET
	cmdResCMIDGet   command = 11 // RDMA_NLDEV_CMD_RES_CM_ID_GET
	cmdResCQGet     command = 12 // RDMA_NLDEV_CMD_RES_CQ_GET
	cmdResMRGet     command = 13 // RDMA_NLDEV_CMD_RES_MR_GET
	cmdResPDGet     command = 14 // RDMA_NLDEV_CMD_RES_PD_GET
	cmdResQPGetRaw  command = 19 // RDMA_NLDEV_CMD_RES_QP_GET_RAW
	cmdResCQGetRaw  command = 20 // RDMA_NLDEV_CMD_RES_CQ_GET_RAW
	cmdResMRGetRaw  command = 21 // RDMA_NLDEV_CMD_RES_MR_GET_RAW
	cmdResCtxGet    command = 22 // RDMA_NLDEV_CMD_RES_CTX_GET
	cmdResSRQGet    command = 23 // RDMA_NLDEV_CMD_RES_SRQ_GET
	cmdResSRQGetRaw command = 25 // RDMA_NLDEV_CMD_RES_SRQ_GET_RAW
)

// attrType is enum rdma_nldev_attr.
type attrType uint16

const (
	attrDevIndex              attrType = 1   // RDMA_NLDEV_ATTR_DEV_INDEX
	attrDevName               attrType = 2   // RDMA_NLDEV_ATTR_DEV_NAME
	attrPortIndex             attrType = 3   // RDMA_NLDEV_ATTR_PORT_INDEX
	attrCapFlags              attrType = 4   // RDMA_NLDEV_ATTR_CAP_FLAGS
	attrFWVersion             attrType = 5   // RDMA_NLDEV_ATTR_FW_VERSION
	attrNodeGUID              attrType = 6   // RDMA_NLDEV_ATTR_NODE_GUID
	attrSysImageGUID          attrType = 7   // RDMA_NLDEV_ATTR_SYS_IMAGE_GUID
	attrSubnetPrefix          attrType = 8   // RDMA_NLDEV_ATTR_SUBNET_PREFIX
	attrLID                   attrType = 9   // RDMA_NLDEV_ATTR_LID
	attrSMLID                 attrType = 10  // RDMA_NLDEV_ATTR_SM_LID
	attrLMC                   attrType = 11  // RDMA_NLDEV_ATTR_LMC
	attrPortState             attrType = 12  // RDMA_NLDEV_ATTR_PORT_STATE
	attrPortPhysState         attrType = 13  // RDMA_NLDEV_ATTR_PORT_PHYS_STATE
	attrDevNodeType           attrType = 14  // RDMA_NLDEV_ATTR_DEV_NODE_TYPE
	attrResSummary            attrType = 15  // RDMA_NLDEV_ATTR_RES_SUMMARY
	attrResSummaryEntryName   attrType = 17  // RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME
	attrResSummaryEntryCurr   attrType = 18  // RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR
	attrResQP                 attrType = 19  // RDMA_NLDEV_ATTR_RES_QP
	attrResLQPN               attrType = 21  // RDMA_NLDEV_ATTR_RES_LQPN
	attrResRQPN               attrType = 22  // RDMA_NLDEV_ATTR_RES_RQPN
	attrResRQPSN              attrType = 23  // RDMA_NLDEV_ATTR_RES_RQ_PSN
	attrResSQPSN              attrType = 24  // RDMA_NLDEV_ATTR_RES_SQ_PSN
	attrResPathMigState       attrType = 25  // RDMA_NLDEV_ATTR_RES_PATH_MIG_STATE
	attrResType               attrType = 26  // RDMA_NLDEV_ATTR_RES_TYPE
	attrResState              attrType = 27  // RDMA_NLDEV_ATTR_RES_STATE
	attrResPID                attrType = 28  // RDMA_NLDEV_ATTR_RES_PID
	attrResKernName           attrType = 29  // RDMA_NLDEV_ATTR_RES_KERN_NAME
	attrResCMID               attrType = 30  // RDMA_NLDEV_ATTR_RES_CM_ID
	attrResPS                 attrType = 32  // RDMA_NLDEV_ATTR_RES_PS
	attrResSrcAddr            attrType = 33  // RDMA_NLDEV_ATTR_RES_SRC_ADDR
	attrResDstAddr            attrType = 34  // RDMA_NLDEV_ATTR_RES_DST_ADDR
	attrResCQ                 attrType = 35  // RDMA_NLDEV_ATTR_RES_CQ
	attrResCQE                attrType = 37  // RDMA_NLDEV_ATTR_RES_CQE
	attrResUsecnt             attrType = 38  // RDMA_NLDEV_ATTR_RES_USECNT
	attrResPollCtx            attrType = 39  // RDMA_NLDEV_ATTR_RES_POLL_CTX
	attrResMR                 attrType = 40  // RDMA_NLDEV_ATTR_RES_MR
	attrResRkey               attrType = 42  // RDMA_NLDEV_ATTR_RES_RKEY
	attrResLkey               attrType = 43  // RDMA_NLDEV_ATTR_RES_LKEY
	attrResIOVA               attrType = 44  // RDMA_NLDEV_ATTR_RES_IOVA
	attrResMrlen              attrType = 45  // RDMA_NLDEV_ATTR_RES_MRLEN
	attrResPD                 attrType = 46  // RDMA_NLDEV_ATTR_RES_PD
	attrResLocalDMALkey       attrType = 48  // RDMA_NLDEV_ATTR_RES_LOCAL_DMA_LKEY
	attrResUnsafeGlobalRkey   attrType = 49  // RDMA_NLDEV_ATTR_RES_UNSAFE_GLOBAL_RKEY
	attrNdevIndex             attrType = 50  // RDMA_NLDEV_ATTR_NDEV_INDEX
	attrNdevName              attrType = 51  // RDMA_NLDEV_ATTR_NDEV_NAME
	attrDriver                attrType = 52  // RDMA_NLDEV_ATTR_DRIVER
	attrDriverEntry           attrType = 53  // RDMA_NLDEV_ATTR_DRIVER_ENTRY
	attrDriverString          attrType = 54  // RDMA_NLDEV_ATTR_DRIVER_STRING
	attrDriverPrintType       attrType = 55  // RDMA_NLDEV_ATTR_DRIVER_PRINT_TYPE
	attrDriverS32             attrType = 56  // RDMA_NLDEV_ATTR_DRIVER_S32
	attrDriverU32             attrType = 57  // RDMA_NLDEV_ATTR_DRIVER_U32
	attrDriverS64             attrType = 58  // RDMA_NLDEV_ATTR_DRIVER_S64
	attrDriverU64             attrType = 59  // RDMA_NLDEV_ATTR_DRIVER_U64
	attrResPDN                attrType = 60  // RDMA_NLDEV_ATTR_RES_PDN
	attrResCQN                attrType = 61  // RDMA_NLDEV_ATTR_RES_CQN
	attrResMRN                attrType = 62  // RDMA_NLDEV_ATTR_RES_MRN
	attrResCMIDN              attrType = 63  // RDMA_NLDEV_ATTR_RES_CM_IDN
	attrResCTXN               attrType = 64  // RDMA_NLDEV_ATTR_RES_CTXN
	attrLinkType              attrType = 65  // RDMA_NLDEV_ATTR_LINK_TYPE
	attrSysNetnsMode          attrType = 66  // RDMA_NLDEV_SYS_ATTR_NETNS_MODE
	attrDevProtocol           attrType = 67  // RDMA_NLDEV_ATTR_DEV_PROTOCOL
	attrDevDIM                attrType = 84  // RDMA_NLDEV_ATTR_DEV_DIM
	attrResRaw                attrType = 85  // RDMA_NLDEV_ATTR_RES_RAW
	attrResCtx                attrType = 86  // RDMA_NLDEV_ATTR_RES_CTX
	attrResSRQ                attrType = 88  // RDMA_NLDEV_ATTR_RES_SRQ
	attrResSRQN               attrType = 90  // RDMA_NLDEV_ATTR_RES_SRQN
	attrMinRange              attrType = 91  // RDMA_NLDEV_ATTR_MIN_RANGE
	attrMaxRange              attrType = 92  // RDMA_NLDEV_ATTR_MAX_RANGE
	attrSysCopyOnFork         attrType = 93  // RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK
	attrSysPrivilegedQkeyMode attrType = 96  // RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE
	attrDriverDetails         attrType = 97  // RDMA_NLDEV_ATTR_DRIVER_DETAILS
	attrResSubtype            attrType = 98  // RDMA_NLDEV_ATTR_RES_SUBTYPE
	attrParentName            attrType = 100 // RDMA_NLDEV_ATTR_PARENT_NAME
	attrSysMonitorMode        attrType = 103 // RDMA_NLDEV_SYS_ATTR_MONITOR_MODE
	attrResSummaryEntryMax    attrType = 118 // RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_MAX
)

// clientNLDev is RDMA_NL_NLDEV, which fills the top 6 bits of a message's type.
const clientNLDev = 5
