package cli

import (
	"github.com/spf13/cobra"

	"rdmascope/internal/collect"
	"rdmascope/internal/report/state"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
)

func newLink() *cobra.Command {
	var flags lookFlags
	cmd := &cobra.Command{
		Use:   "link [show] [DEV[/PORT]]",
		Short: "List ports, and their GID and P_Key tables",
		Long:  "List ports with their state, rate and netdev or LID. With -d, add the filled entries of their GID and P_Key tables.",
		Example: `  rdmascope link
  rdmascope link show mlx5_0/1 -d`,
		RunE: lookAt(func(cmd *cobra.Command, args []string) error {
			link, err := query.ParseLinkArgs(args)
			if err != nil {
				return err
			}
			options, sources := collect.Options{Parts: collect.Ports}, []snapshot.SourceName{snapshot.SourcePorts}
			if flags.Details > 0 {
				options.Parts, sources = options.Parts|collect.Tables, append(sources, snapshot.SourceGIDs, snapshot.SourcePKeys)
			}
			s, err := flags.loadLink(cmd, link, options)
			if err != nil {
				return err
			}
			if err := state.Links(cmd.OutOrStdout(), flags.Format, s, link); err != nil {
				return err
			}
			return warnMissing(cmd, s, link, sources...)
		}),
	}
	flags.register(cmd, "add the GID and P_Key tables, and the capabilities")
	return cmd
}
