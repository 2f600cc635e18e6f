package consumer

// libfabric is the transport library under Intel MPI, and the usual way to EFA and Omni-Path.
func libfabric() *Consumer {
	return &Consumer{
		Name:             "libfabric",
		VariablePrefixes: []string{"FI_", "PSM2_", "PSM3_", "I_MPI_FABRICS", "I_MPI_OFI_"},
		Libraries:        []string{"libfabric"},
		Keywords:         []string{"verbs"},
	}
}
