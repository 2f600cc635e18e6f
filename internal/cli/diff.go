package cli

import (
	"github.com/spf13/cobra"

	"rdmascope/internal/collect"
	"rdmascope/internal/diagnose"
	"rdmascope/internal/report/state"
)

func newDiff() *cobra.Command {
	var format state.Format
	options := collect.Options{Parts: collect.Standard}
	cmd := &cobra.Command{
		Use:   "diff A [B]",
		Short: "Show what changed between two dumps",
		Long: `Show the objects that were created and are gone, by owner; changes of state; counters that moved; and
changed GIDs, firmware and settings. A and B are dumps, sosreports or saved sys/ trees, packed or not.

With one dump, compare its two samples: that shows what was moving when it was taken.
With one folder or archive that holds two dumps, compare the older with the newer.

The exit status is 1 if anything differs.`,
		Example: `  rdmascope diff before.tar.gz after.tar.gz
  rdmascope diff stuck.tar.gz`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, warnings, err := diagnose.Diff(cmd.Context(), args, cmd.InOrStdin(), options)
			warnAll(cmd, warnings)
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
