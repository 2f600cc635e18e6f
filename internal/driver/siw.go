package driver

import "strings"

// SIW is the name of Soft-iWARP's driver, which is also its type in "rdma link add".
const SIW = "siw"

// siw is Soft-iWARP. It has no counters.
func siw() *Driver {
	return &Driver{
		Name: SIW, Module: "siw", Provider: "siw", DevicePrefix: "siw",
		ModulePrefixes:   []string{"siw"},
		FunctionPrefixes: []string{"siw_"},
		Soft:             true,
		// Anyone can set an adapter's description, so the files that only adapters have must be missing too.
		Identifies: func(device Sysfs) bool {
			return strings.HasPrefix(device.TextOrEmpty("node_desc"), "Software iWARP") && !device.Has("board_id") && !device.Has("hca_type")
		},
	}
}
