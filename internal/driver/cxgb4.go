package driver

// cxgb4 drives Chelsio's iWARP adapters.
func cxgb4() *Driver {
	return &Driver{
		Name: "cxgb4", Module: "iw_cxgb4", Provider: "cxgb4",
		ModulePrefixes:   []string{"cxgb4", "iw_cxgb4"},
		FunctionPrefixes: []string{"c4iw_"},
		KeyAttributes:    []string{"idx", "key"},
		Decoder:          Decoder{QP: decodeCXGB4QP, CQ: decodeCXGB4CQ},
	}
}
