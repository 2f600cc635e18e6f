package consumer

// openMPI reaches RDMA through UCX or libfabric. Its variables choose which, and HCOLL's and SHARP's tune its collectives.
func openMPI() *Consumer {
	return &Consumer{
		Name:             "Open MPI",
		VariablePrefixes: []string{"OMPI_MCA_btl", "OMPI_MCA_pml", "OMPI_MCA_mtl", "OMPI_MCA_osc", "HCOLL_", "SHARP_"},
		Libraries:        []string{"libmpi."},
		RegistersMuch:    true,
	}
}
