// Package tracedat reads and writes trace-cmd's files, as trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5) describe them.
package tracedat

// Magic starts every file.
const Magic = "\x17\x08\x44tracing"

// The labels that say what follows in version 6.
const (
	labelOptions = "options  \x00"
	labelPages   = "flyrecord\x00"
)
