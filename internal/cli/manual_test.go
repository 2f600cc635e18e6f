package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/golden"
	"rdmascope/internal/manual"
	"rdmascope/internal/testneed"
)

// parse does all that cobra does before it runs a command, and gives the command's path.
func parse(args []string) (string, error) {
	variable := regexp.MustCompile(`\$\{?\w+\}?|\$!`)
	args = slices.Clone(args)
	for i, arg := range args {
		args[i] = variable.ReplaceAllString(arg, "1")
	}
	root := newRoot()
	root.InitDefaultHelpCmd()
	root.InitDefaultVersionFlag()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return "", err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil || cmd.Flags().Changed("help") {
		return cmd.CommandPath(), err
	}
	if rest = cmd.Flags().Args(); !cmd.Runnable() && len(rest) > 0 {
		return "", fmt.Errorf("unknown command %q", rest[0])
	}
	return cmd.CommandPath(), errors.Join(cmd.ValidateArgs(rest), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestParseRefusesWhatWouldNotRun(t *testing.T) {
	for _, line := range []string{"srve", "serve --lisen x", "serve x", "serve --once --trace", "top --interval soon", "lab rn"} {
		if _, err := parse(strings.Fields(line)); err == nil {
			t.Errorf("%q was taken", line)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range manual.Commands(newRoot()) {
		shown := false
		for _, args := range manual.Invocations(cmd.Example) {
			path, err := parse(args)
			if shown = shown || strings.HasPrefix(path, cmd.CommandPath()); err != nil {
				t.Errorf("%s --help: %q: %v", cmd.CommandPath(), args, err)
			}
		}
		if !shown {
			t.Errorf("%s --help has no example of it", cmd.CommandPath())
		}
	}
}

func TestExamplesInTheDocsParse(t *testing.T) {
	examples, err := manual.ReadExamples("../..")
	if err != nil || len(examples) == 0 {
		t.Fatalf("%d examples: %v", len(examples), err)
	}
	for _, example := range examples {
		for _, args := range manual.Invocations(example.Script) {
			if _, err := parse(args); err != nil {
				t.Errorf("%s: %q: %v", example.Name, args, err)
			}
		}
	}
}

func TestReferenceIsCurrent(t *testing.T) {
	golden.Equal(t, "../../../docs/reference.md", []byte(manual.Reference(newRoot())))
}

func TestManPagesFormat(t *testing.T) {
	testneed.Program(t, "groff")
	for _, cmd := range manual.Commands(newRoot()) {
		groff := exec.Command("groff", "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=200n")
		groff.Stdin = strings.NewReader(manual.ManPage(cmd, "1.0", "2026-01-02"))
		out, err := groff.CombinedOutput()
		if text := string(out); err != nil || strings.Contains(text, "troff:") || !strings.Contains(text, "EXAMPLES\n       ") {
			t.Errorf("%s: %v\n%s", cmd.CommandPath(), err, text)
		}
	}
}
