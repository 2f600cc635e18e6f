// Package finding holds the one type in which state rules, traces, logs and ping say what is wrong, and the one
// catalogue of causes with their IDs and advice.
//
// Whatever reads evidence names a cause from the catalogue, and adds what only the evidence can tell:
//
//	f := finding.New(finding.PortDown, finding.Error, "mlx5_0/1 went from ACTIVE to DOWN.") // with the catalogue's advice
//	f.Evidence, f.Subjects, f.Devices = lines, []string{"mlx5_0/1"}, []string{"mlx5_0"}
//
// Findings from several kinds of evidence are then joined, and written by package report/findingreport:
//
//	all := finding.Merge(fromState, fromTraces, fromLogs)
//	all, ignored := finding.Ignore(all, names)
//
// A list of findings is always flat and ranked: each root cause is followed by its consequences, whose Cause points to it.
//
// The catalogue is in the files catalogue_*.go, one for each subject. To add a cause, give it a constant and an Entry
// there. Advice that needs the particulars of a case, such as an interface's name, is a function beside the entry.
package finding
