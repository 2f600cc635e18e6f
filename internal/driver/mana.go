package driver

// mana drives the Microsoft Azure Network Adapter.
func mana() *Driver {
	return &Driver{
		Name: "mana", Module: "mana_ib", Provider: "mana",
		ModulePrefixes:   []string{"mana"},
		FunctionPrefixes: []string{"mana_ib_"},
	}
}
