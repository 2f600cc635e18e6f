package consumer

import (
	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// rtrs is the kernel's transport under RNBD: drivers/infiniband/ulp/rtrs.
func rtrs() *Consumer {
	return &Consumer{
		Name:             "RTRS",
		ModulePrefixes:   []string{"rtrs"},
		FunctionPrefixes: []string{"rtrs_"},
		ClientModule:     "rtrs_client",
		ClientSettings:   ib.QPSettings{RetryCount: opt.Of[uint8](7), InitiatorDepth: opt.Of[uint8](0)},
	}
}
