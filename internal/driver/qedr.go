package driver

// qedr drives Marvell's FastLinQ.
func qedr() *Driver {
	return &Driver{
		Name: "qedr", Parents: []string{"qede"}, Module: "qedr", Provider: "qedr", DevicePrefix: "qedr",
		ModulePrefixes:   []string{"qed"},
		FunctionPrefixes: []string{"qedr_"},
	}
}
