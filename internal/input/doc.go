// Package input is the one way in for everything that a user hands over: files, standard input, folders and archives.
//
//	evidence, err := input.Open(ctx, names, input.Options{Events: &builder, Log: &reader, Snapshots: true})
//
// Events and log lines stream to the sinks in Options, so a trace of any size takes little memory. Snapshots, one for
// each dump, sysfs tree or sosreport, are in the result.
//
// # How a name is read
//
// A file's compression is undone, and its first bytes decide its format. An archive is presented as a folder. A folder is
// first offered to the folder formats, such as an unpacked dump; whatever they do not own is read in the order of its
// names. The same evidence therefore gives the same result whether it is packed or not.
//
// A file that the user named is expected to hold evidence, and draws a warning if it does not. A file that was only found
// in a folder or an archive draws one only if it looks like damaged evidence. Open fails only if nothing could be used.
//
// One format.Budget bounds the memory and the temporary space of all the inputs together.
//
// # Adding a format
//
// Give it a folder beside tracedat with the functions Matches and Decode, and add a line to a list in formats.go.
package input
