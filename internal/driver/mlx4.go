package driver

// mlx4 drives ConnectX-3 and earlier. Its counters are in drivers/infiniband/hw/mlx4/main.c.
func mlx4() *Driver {
	return &Driver{
		Name: "mlx4", Parents: []string{"mlx4_core", "mlx4_en"}, Module: "mlx4_ib", Provider: "mlx4", DevicePrefix: "mlx4",
		ModulePrefixes:   []string{"mlx4"},
		FunctionPrefixes: []string{"mlx4_"},
		VariablePrefixes: []string{"MLX4_"},
		Libraries:        []string{"libmlx4"},
		Counters: map[Meaning][]string{
			NoReceivePosted:    {"rq_num_rnr"},
			RNRNAKReceived:     {"sq_num_rnr"},
			RNRRetriesExceeded: {"sq_num_rree"},
			RetriesExceeded:    {"sq_num_tree"},
		},
		QueryGivesAckTimeout: true,
	}
}
