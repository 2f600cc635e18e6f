package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"rdmascope/internal/report"
	"rdmascope/internal/version"
)

func newVersionCommand() *cobra.Command {
	var json bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Name this build",
		Long:    "Version prints the release, the commit that it was built from, the Go version and the platform.",
		Example: "  rdmascope version\n  rdmascope version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if json {
				return report.WriteJSON(cmd.OutOrStdout(), struct {
					Schema int `json:"schema"`
					version.Build
				}{report.Schema, version.This()})
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "rdmascope", version.This())
			return err
		},
	}
	cmd.Flags().BoolVarP(&json, "json", "j", false, "print JSON")
	return cmd
}

// addVersion also takes --version, which is what people try first.
func addVersion(root *cobra.Command) {
	root.AddCommand(newVersionCommand())
	root.Version = version.This().String()
}
