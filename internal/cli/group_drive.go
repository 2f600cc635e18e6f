package cli

import "github.com/spf13/cobra"

func testCommands() []*cobra.Command {
	return []*cobra.Command{newCheckCommand(), newPingCommand(), newLabCommand(), newCleanupCommand()}
}
