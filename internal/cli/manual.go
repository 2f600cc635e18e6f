package cli

import "github.com/spf13/cobra"

// Root gives the tree of commands, to make manuals from.
func Root() *cobra.Command { return newRoot() }

const rootExample = `  rdmascope doctor
  rdmascope trace --failed
  rdmascope lab check`

// addCompletion adds cobra's own command now, and not when it runs, to give it the examples that it lacks.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print a completion script for a shell"
	completion.Long = "Completion prints a script that completes rdmascope's commands and flags. The packages install those for bash, zsh and fish."
	completion.Example = "  rdmascope completion bash >~/.local/share/bash-completion/completions/rdmascope"
	for _, shell := range completion.Commands() {
		shell.Short, shell.Long = "Print the script for "+shell.Name(), "Prints the completion script for "+shell.Name()+"."
		shell.Example = "  rdmascope completion " + shell.Name() + " >rdmascope." + shell.Name()
	}
}
