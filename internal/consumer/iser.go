package consumer

import (
	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// iser is the kernel's iSCSI over RDMA: drivers/infiniband/ulp/{iser,isert}.
func iser() *Consumer {
	return &Consumer{
		Name:             "iSER",
		FunctionPrefixes: []string{"iser_", "isert_"},
		ClientModule:     "ib_iser",
		ClientSettings:   ib.QPSettings{RetryCount: opt.Of[uint8](7), InitiatorDepth: opt.Of[uint8](1)},
	}
}
