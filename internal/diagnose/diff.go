package diagnose

import (
	"context"
	"fmt"
	"io"

	"rdmascope/internal/collect"
	"rdmascope/internal/input"
	"rdmascope/internal/input/dumpfile"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/diff"
)

// Diff compares the snapshots of two names. One name may hold two snapshots, of which the older is the base; or one
// snapshot, whose two samples are compared.
func Diff(ctx context.Context, names []string, stdin io.Reader, collectOptions collect.Options) (result *diff.Result, warnings []string, err error) {
	options := input.Options{Stdin: stdin, Collect: collectOptions, Selection: dumpfile.Selection{Kinds: snapshot.Kinds, AllSamples: len(names) == 1}}
	if len(names) == 1 {
		opened, err := input.OpenSnapshots(ctx, names[0], options)
		if err == nil {
			result, err = diffWithin(names[0], opened.Snapshots())
		}
		return result, opened.Warnings, err
	}
	var snapshots []*snapshot.Snapshot
	for _, name := range names {
		s, more, err := input.OpenOne(ctx, name, options)
		warnings = append(warnings, more...)
		if err != nil {
			return nil, warnings, err
		}
		snapshots = append(snapshots, s)
	}
	result, err = diff.Snapshots(snapshots[0], snapshots[1])
	return result, warnings, err
}

func diffWithin(name string, files []input.File) (*diff.Result, error) {
	first := files[0].Snapshot
	switch {
	case len(files) > 2:
		return nil, fmt.Errorf("%s holds %d snapshots: name two", name, len(files))
	case len(files) == 2 && files[1].Snapshot.Latest().Time.Before(first.Latest().Time):
		return diff.Snapshots(files[1].Snapshot, first)
	case len(files) == 2:
		return diff.Snapshots(first, files[1].Snapshot)
	case len(first.Samples) < 2:
		return nil, fmt.Errorf("%s has only one sample: name another to compare it with", name)
	}
	return diff.Samples(first), nil
}
