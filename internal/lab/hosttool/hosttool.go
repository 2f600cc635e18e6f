// Package hosttool finds and runs the programs that the lab needs on the host.
package hosttool

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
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

// Command prepares the program. When ctx ends, so do the program and its children.
func (t Tool) Command(ctx context.Context, dir string, args ...string) (*exec.Cmd, error) {
	path, err := t.Path()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return cmd, nil
}

// Output runs the program in dir. An error carries the end of what the program complained of.
func (t Tool) Output(ctx context.Context, dir string, args ...string) (string, error) {
	cmd, err := t.Command(ctx, dir, args...)
	if err != nil {
		return "", err
	}
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", t.Program, err, LastLines(complaints.String(), 15))
	}
	return string(out), nil
}

// LastLines returns the last n lines of text.
func LastLines(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
