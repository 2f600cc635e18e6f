package cli

import "github.com/spf13/cobra"

func testCommands() []*cobra.Command {
	return []*cobra.Command{newPingCommand(), newLabCommand()}
}
