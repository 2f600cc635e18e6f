// Package manual makes the reference and the man pages from the commands, and reads the examples in the docs.
package manual

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Commands lists a command and all below it that users see.
func Commands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			all = append(all, Commands(sub)...)
		}
	}
	return all
}

// PageName is a command's man page and anchor, such as rdmascope-lab-run.
func PageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

type option struct{ spelling, meaning string }

func optionsOf(cmd *cobra.Command) (options []option) {
	describe := func(f *pflag.Flag) {
		if f.Hidden || f.Name == "help" {
			return
		}
		value, meaning := pflag.UnquoteUsage(f)
		if f.NoOptDefVal != "" {
			value = ""
		}
		spelling := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			spelling = "-" + f.Shorthand + ", " + spelling
		}
		switch f.DefValue {
		case "", "0", "0s", "false", "[]":
		default:
			meaning += " (default: " + f.DefValue + ")"
		}
		options = append(options, option{spelling, meaning})
	}
	cmd.NonInheritedFlags().VisitAll(describe)
	cmd.InheritedFlags().VisitAll(describe)
	return options
}

// paragraph is prose, or lines that are laid out by hand.
type paragraph struct {
	text     string
	verbatim bool
}

func paragraphsOf(cmd *cobra.Command) (paragraphs []paragraph) {
	for text := range strings.SplitSeq(strings.TrimSpace(cmd.Long), "\n\n") {
		if text != "" {
			paragraphs = append(paragraphs, paragraph{text, strings.Contains(text, "  ")})
		}
	}
	return paragraphs
}

func exampleOf(cmd *cobra.Command) string {
	return strings.TrimSpace(strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
}

var exitStatuses = []option{
	{"0", "Fine."},
	{"1", "A check failed, doctor found an error, or diff found a difference."},
	{"2", "Wrong usage, or the command could not run."},
	{"4", "Every check was skipped."},
}

// Reference gives one Markdown page on all commands.
func Reference(root *cobra.Command) string {
	prose := strings.NewReplacer("<", `\<`, "*", `\*`, "|", `\|`)
	var page strings.Builder
	page.WriteString("# Reference\n\nGenerated from the commands by `go test ./internal/cli -run Reference -update`.\n\n| Command | Does |\n| --- | --- |\n")
	commands := Commands(root)[1:]
	for _, cmd := range commands {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), PageName(cmd), prose.Replace(cmd.Short))
	}
	table := func(header string, rows []option) {
		fmt.Fprintf(&page, "\n| %s | Meaning |\n| --- | --- |\n", header)
		for _, row := range rows {
			fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(row.spelling, "|", `\|`), prose.Replace(strings.ReplaceAll(row.meaning, "\n", " ")))
		}
	}
	table("Exit status", exitStatuses)
	for _, cmd := range commands {
		fmt.Fprintf(&page, "\n## %s\n\n`%s`\n", cmd.CommandPath(), cmd.UseLine())
		for _, p := range paragraphsOf(cmd) {
			if p.verbatim {
				fmt.Fprintf(&page, "\n```text\n%s\n```\n", p.text)
			} else {
				fmt.Fprintf(&page, "\n%s\n", prose.Replace(p.text))
			}
		}
		if options := optionsOf(cmd); len(options) > 0 {
			table("Flag", options)
		}
		fmt.Fprintf(&page, "\n```sh\n%s\n```\n", exampleOf(cmd))
	}
	return page.String()
}
