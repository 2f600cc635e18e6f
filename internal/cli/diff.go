package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"rdmascope/internal/collect"
	"rdmascope/internal/input/dumpfile"
	"rdmascope/internal/input/saved"
	"rdmascope/internal/report/state"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/diff"
)

func newDiff() *cobra.Command {
	var format state.Format
	options := collect.Options{Parts: collect.Standard}
	cmd := &cobra.Command{
		Use:   "diff A [B]",
		Short: "Show what changed between two dumps",
		Long: `Show the objects that were created and are gone, by owner; changes of state; counters that moved; and
changed GIDs, firmware and settings. A and B are dumps, or folders that hold a sys/ tree.

With one dump, compare its two samples: that shows what was moving when it was taken.

The exit status is 1 if anything differs.`,
		Example: `  rdmascope diff before.tar.gz after.tar.gz
  rdmascope diff stuck.tar.gz`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var snapshots []*snapshot.Snapshot
			for _, path := range args {
				s, err := saved.Load(cmd.Context(), path, options, dumpfile.Selection{Kinds: snapshot.Kinds, AllSamples: len(args) == 1})
				if err != nil {
					return err
				}
				snapshots = append(snapshots, s)
			}
			result, err := compareSaved(args, snapshots)
			if err != nil {
				return err
			}
			if err := state.Diff(cmd.OutOrStdout(), format, result); err != nil || !result.Differs() {
				return err
			}
			return exitFound
		},
	}
	cmd.Flags().BoolVarP(&format.JSON, "json", "j", false, "print JSON")
	cmd.Flags().StringSliceVar(&options.Exclude, "exclude-device", nil, "leave out `DEV`; takes a list and shell patterns")
	return cmd
}

func compareSaved(paths []string, snapshots []*snapshot.Snapshot) (*diff.Result, error) {
	if len(snapshots) == 2 {
		return diff.Snapshots(snapshots[0], snapshots[1])
	}
	if len(snapshots[0].Samples) < 2 {
		return nil, fmt.Errorf("%s has only one sample: name another to compare it with", paths[0])
	}
	return diff.Samples(snapshots[0]), nil
}
