package cli

import "github.com/spf13/cobra"

func lookCommands() []*cobra.Command {
	return []*cobra.Command{newRes(), newDev(), newLink(), newStat(), newDoctor(), newTimeoutsCommand(), newDump(), newDiff(), newTopCommand(), newServeCommand(), newQueryDevice()}
}

// acceptLeadingFlags lets "rdmascope -j res" work as "rdma -j res" does. To find the command, cobra must know that
// these flags take no value; the command then parses them itself.
func acceptLeadingFlags(root *cobra.Command) {
	for _, name := range []string{"json", "details", "pretty", "raw"} {
		root.Flags().BoolP(name, name[:1], false, "")
		_ = root.Flags().MarkHidden(name)
	}
}
