package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandLine lists the commands, aliases and flags below cmd, hidden ones too, with each flag's default.
func commandLine(cmd *cobra.Command) (lines []string) {
	path := cmd.CommandPath()
	lines = append(lines, path)
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" alias "+alias)
	}
	addFlag := func(flag *pflag.Flag) {
		takes := "takes a value"
		if flag.NoOptDefVal != "" {
			takes = "stands alone"
		}
		lines = append(lines, fmt.Sprintf("%s --%s %s, default %q", path, flag.Name, takes, flag.DefValue))
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", path, flag.Shorthand, flag.Name))
		}
	}
	cmd.LocalFlags().VisitAll(addFlag)
	cmd.InheritedFlags().VisitAll(addFlag)
	for _, sub := range cmd.Commands() {
		lines = append(lines, commandLine(sub)...)
	}
	return lines
}

// The file is never generated again: a release only adds lines to it.
func TestReleasedCommandsAndFlagsAreKept(t *testing.T) {
	released, err := os.ReadFile("testdata/released.txt")
	if err != nil || len(released) == 0 {
		t.Fatalf("no released commands: %v", err)
	}
	current := commandLine(newRoot())
	for line := range strings.Lines(string(released)) {
		if line = strings.TrimSuffix(line, "\n"); !slices.Contains(current, line) {
			t.Errorf("released, and now gone or changed: %s", line)
		}
	}
}
