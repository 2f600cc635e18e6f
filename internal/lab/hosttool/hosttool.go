// Package hosttool finds and runs the programs that the lab needs on the host.
package hosttool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"rdmascope/internal/child"
)

const (
	// grace lets make delete the file that it was writing.
	grace = 5 * time.Second
	// errorLines is enough for a compiler's error with its context.
	errorLines = 30
)

// Tool is a program and the Debian package that brings it.
type Tool struct{ Program, Package string }

// Path finds the program, also in the sbin folders that an ordinary user's PATH lacks.
func (t Tool) Path() (string, error) {
	for _, dir := range []string{"", "/usr/sbin", "/sbin"} {
		if path, err := exec.LookPath(filepath.Join(dir, t.Program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed: on Debian, run \"apt-get install %s\"", t.Program, t.Package)
}

// Run runs the program in dir. in may be nil. When ctx ends, so do the program and its children. An error has the end
// of the program's standard error.
func (t Tool) Run(ctx context.Context, dir string, in io.Reader, out io.Writer, args ...string) error {
	path, err := t.Path()
	if err != nil {
		return err
	}
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout = dir, in, out
	err = child.Run(ctx, cmd, child.Options{Grace: grace})
	if exit, ok := errors.AsType[*child.ExitError](err); ok {
		return errors.New(strings.TrimSpace(exit.Summary() + "\n" + child.LastLines(exit.Output, errorLines)))
	}
	return err
}

// Output is Run for a program that reads no input, and returns its standard output.
func (t Tool) Output(ctx context.Context, dir string, args ...string) (string, error) {
	var out strings.Builder
	if err := t.Run(ctx, dir, nil, &out, args...); err != nil {
		return "", err
	}
	return out.String(), nil
}
