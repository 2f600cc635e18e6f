package cli

import "github.com/spf13/cobra"

func lookCommands() []*cobra.Command {
	return []*cobra.Command{}
}
