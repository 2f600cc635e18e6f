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
This reverses the changes of runs that were killed, even of one that is stuck in the kernel and cannot exit.
It leaves running ones alone. The next check does the same; commands that only look remove only a killed run's tracing.`,
		Example: "  rdmascope cleanup",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cleanup(cmd, asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func cleanup(cmd *cobra.Command, asJSON bool) error {
	recovery, err := undo.Cleanup(undo.DefaultDir)
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w: run it as root", err)
	}
	for _, run := range recovery.Running {
		warnf(cmd, "process %d is still running, so it keeps its %s: if it is stuck, kill it and run this again",
			run.PID, text.Count(len(run.Pending), "change"))
	}
	if asJSON {
		return errors.Join(err, report.WriteJSON(cmd.OutOrStdout(), struct {
			Schema  int           `json:"schema"`
			Undone  []undo.Action `json:"undone"`
			Running []undo.Run    `json:"running,omitempty"`
		}{report.Schema, append([]undo.Action{}, recovery.Done...), recovery.Running}))
	}
	for _, action := range recovery.Done {
		fmt.Fprintln(cmd.OutOrStdout(), text.Printable(action.String()))
	}
	if len(recovery.Done) == 0 && err == nil {
		fmt.Fprintln(cmd.OutOrStdout(), "nothing to clean up")
	}
	return err
}
