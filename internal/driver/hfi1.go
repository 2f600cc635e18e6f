package driver

// hfi1 drives Omni-Path adapters.
func hfi1() *Driver {
	return &Driver{
		Name: "hfi1", Module: "hfi1", Provider: "hfi1verbs", DevicePrefix: "hfi1",
		ModulePrefixes:   []string{"hfi1"},
		FunctionPrefixes: []string{"hfi1_"},
	}
}
