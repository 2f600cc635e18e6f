package manual

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// roff escapes text so that it prints as it is, and can be copied into a shell.
func roff(text string) string {
	var escaped strings.Builder
	for line := range strings.Lines(text) {
		if line[0] == '.' {
			escaped.WriteString(`\&`)
		}
		for _, r := range line {
			switch {
			case r == '-':
				escaped.WriteString(`\-`)
			case r == '\\':
				escaped.WriteString(`\e`)
			case r == '\'':
				escaped.WriteString(`\(aq`)
			case r > '~':
				fmt.Fprintf(&escaped, `\[u%04X]`, r)
			default:
				escaped.WriteRune(r)
			}
		}
	}
	return escaped.String()
}

// ManPage gives a command's page for section 1.
func ManPage(cmd *cobra.Command, version, date string) string {
	var page strings.Builder
	list := func(title string, items []option) {
		if len(items) > 0 {
			fmt.Fprintf(&page, ".SH %s\n", title)
		}
		for _, item := range items {
			fmt.Fprintf(&page, ".TP\n\\fB%s\\fR\n%s\n", roff(item.spelling), roff(item.meaning))
		}
	}
	fmt.Fprintf(&page, ".TH %s 1 %q %q\n.nh\n.ad l\n", roff(strings.ToUpper(PageName(cmd))), date, "rdmascope "+version)
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n%s\n", roff(PageName(cmd)), roff(cmd.Short), roff(cmd.UseLine()))
	for i, p := range paragraphsOf(cmd) {
		if i == 0 {
			page.WriteString(".SH DESCRIPTION\n")
		} else {
			page.WriteString(".PP\n")
		}
		if p.verbatim {
			fmt.Fprintf(&page, ".EX\n%s\n.EE\n", roff(p.text))
		} else {
			fmt.Fprintln(&page, roff(p.text))
		}
	}
	var below []option
	for _, sub := range Commands(cmd)[1:] {
		below = append(below, option{PageName(sub) + "(1)", sub.Short})
	}
	list("COMMANDS", below)
	list("OPTIONS", optionsOf(cmd))
	fmt.Fprintf(&page, ".SH EXAMPLES\n.EX\n%s\n.EE\n", roff(exampleOf(cmd)))
	if cmd.HasParent() {
		fmt.Fprintf(&page, ".SH SEE ALSO\n.BR %s (1)\n", roff(PageName(cmd.Parent())))
	} else {
		list("EXIT STATUS", exitStatuses)
	}
	return page.String()
}
