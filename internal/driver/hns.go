package driver

// hns drives HiSilicon's RoCE engine.
func hns() *Driver {
	return &Driver{
		Name: "hns", Parents: []string{"hns3"}, Module: "hns_roce_hw_v2", Provider: "hns", DevicePrefix: "hns",
		ModulePrefixes:   []string{"hns"},
		FunctionPrefixes: []string{"hns_roce_"},
		VariablePrefixes: []string{"HNS_"},
		Decoder:          Decoder{QP: decodeHNSQP, CQ: decodeHNSCQ, RawQP: true},
	}
}
