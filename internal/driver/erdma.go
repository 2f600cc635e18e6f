package driver

// erdma drives Alibaba's Elastic RDMA adapter.
func erdma() *Driver {
	return &Driver{
		Name: "erdma", Module: "erdma", Provider: "erdma",
		ModulePrefixes:   []string{"erdma"},
		FunctionPrefixes: []string{"erdma_"},
	}
}
