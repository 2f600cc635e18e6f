package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"rdmascope/internal/report"
	"rdmascope/internal/text"
	"rdmascope/internal/undo"
)

func newCleanupCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Reverse what a killed run left changed",
		Long: `Every change to the host is written to a journal in ` + undo.DefaultDir + ` before it is made.
This reverses the changes of runs that were killed, and leaves running ones alone. The next check does the same.`,
		Example: "  rdmascope cleanup",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			done, err := undo.Recover(undo.DefaultDir)
			if errors.Is(err, fs.ErrPermission) {
				err = fmt.Errorf("%w: run it as root", err)
			}
			if asJSON {
				return errors.Join(err, report.WriteJSON(cmd.OutOrStdout(), struct {
					Schema int           `json:"schema"`
					Undone []undo.Action `json:"undone"`
				}{report.Schema, append([]undo.Action{}, done...)}))
			}
			for _, action := range done {
				fmt.Fprintln(cmd.OutOrStdout(), text.Printable(action.String()))
			}
			if len(done) == 0 && err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "nothing to clean up")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
