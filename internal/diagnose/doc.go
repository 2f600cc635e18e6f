// Package diagnose turns evidence into a report. It reads what the user gave through package input, has each kind judged
// by its own analysis, and joins the findings into one ranked list.
//
//	evidence, err := diagnose.Open(ctx, names, options)
//	report, err := evidence.Doctor(doctorOptions)   // or evidence.Explain(query)
//
// Snapshots are judged by package doctor, events by timeline, and text by logs. Both commands use all three.
//
// # A host's own kernel log
//
// A log that the user hands over is about the trouble at hand. The kernel log inside a snapshot is not: it reaches back to
// the boot, and a healthy host's often holds errors that are long over. Explain, which says what the errors mean, takes
// it like any other log. Doctor, whose exit status says whether something is failing now, makes a warning of a recent
// error in it and a note of an older one, for a dump and the live host alike.
package diagnose
