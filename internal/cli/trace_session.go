package cli

import (
	"errors"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"rdmascope/internal/live"
)

// newSession prepares a live recording that ends with the command's context, and warns on its standard error.
func newSession(cmd *cobra.Command) *live.Session { return live.NewSession(cmd.Context(), warner(cmd)) }

// warner is warnf for a package that reports warnings through a function.
func warner(cmd *cobra.Command) func(string) {
	return func(warning string) { warnf(cmd, "%s", warning) }
}

// until ends a recording after --duration, or with the command after "--". If our own output is JSON, the command's
// output goes to standard error.
func until(cmd *cobra.Command, duration time.Duration, command []string, printsJSON bool) live.Until {
	if len(command) == 0 {
		return live.Until{Duration: duration}
	}
	program := exec.Command(command[0], command[1:]...)
	program.Stdin, program.Stdout, program.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if printsJSON {
		program.Stdout = program.Stderr
	}
	return live.Until{Duration: duration, Command: program}
}

// commandAfterDash splits off what follows "--", and checks that it can run before anything is recorded.
func commandAfterDash(cmd *cobra.Command, args []string) (before, command []string, err error) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 || dash == len(args) {
		return args, nil, nil
	}
	_, err = exec.LookPath(args[dash])
	return args[:dash], args[dash:], err
}

var errNegativeDuration = errors.New("--duration cannot be negative")

// orError ends with a recorded command's status, unless the recording itself failed.
func (s exitStatus) orError(err error) error {
	if err != nil || s == exitOK {
		return err
	}
	return s
}
