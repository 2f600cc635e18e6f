// Package kselftest writes the wrappers by which the kernel's selftest runner calls the checks.
package kselftest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"rdmascope/internal/wholefile"
)

const (
	licence = "# SPDX-License-Identifier: GPL-2.0 OR Apache-2.0\n"
	include = "include ../lib.mk"
	// timeout replaces the runner's 45 s, which the faults check can exceed on a kernel with KASAN.
	timeout = "timeout=600"
)

var options = []string{
	"CONFIG_INFINIBAND=m", "CONFIG_INFINIBAND_USER_ACCESS=m", "CONFIG_INFINIBAND_ADDR_TRANS=y", "CONFIG_RDMA_RXE=m",
	"CONFIG_CGROUPS=y", "CONFIG_CGROUP_RDMA=y", "CONFIG_DEBUG_KERNEL=y", "CONFIG_DEBUG_FS=y", "CONFIG_FTRACE=y", "CONFIG_ENABLE_DEFAULT_TRACERS=y",
	"CONFIG_FAULT_INJECTION=y", "CONFIG_FAILSLAB=y", "CONFIG_FAULT_INJECTION_DEBUG_FS=y", "CONFIG_FAULT_INJECTION_STACKTRACE_FILTER=y",
}

const wrapper = `#!/bin/sh
` + licence + `# Written by "rdmascope check --emit-kselftest". RDMASCOPE names the binary, if it is not on the PATH.

rdmascope=${RDMASCOPE:-rdmascope}
if ! command -v "$rdmascope" >/dev/null; then
	echo "SKIP: $rdmascope is not installed"
	exit 4
fi
exec "$rdmascope" check %s --format ktap --out "$(mktemp -d -t rdmascope-XXXXXX)" "$@"
`

// Emit writes a wrapper for each check into dir, and adds to the files there what they lack. It returns what it wrote.
func Emit(dir string, checks []string) (written []string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	update := func(name string, mode fs.FileMode, edit func(old string) string) {
		path := filepath.Join(dir, name)
		changed, failure := rewrite(path, mode, edit)
		err = errors.Join(err, failure)
		if changed {
			written = append(written, path)
		}
	}
	var scripts []string
	for _, check := range checks {
		script := "rdmascope_" + strings.ReplaceAll(check, "-", "_") + ".sh"
		scripts = append(scripts, script)
		update(script, 0o755, func(string) string { return fmt.Sprintf(wrapper, check) })
	}
	update("Makefile", 0o644, func(old string) string { return addPrograms(old, scripts) })
	update("config", 0o644, func(old string) string { return addSettings(old, options) })
	update("settings", 0o644, func(old string) string { return addSettings(old, []string{timeout}) })
	return written, err
}

// rewrite replaces a file in one step, so that a full disk cannot cost the user what was there.
func rewrite(path string, mode fs.FileMode, edit func(old string) string) (changed bool, err error) {
	info, err := os.Lstat(path)
	if err == nil && !info.Mode().IsRegular() {
		return false, fmt.Errorf("%s is a link or a special file, so it is not written to: remove it first", path)
	} else if err == nil {
		mode |= info.Mode().Perm()
	}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	text := edit(string(old))
	if text == string(old) {
		return false, nil
	}
	err = wholefile.Write(path, mode, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	return err == nil, err
}

// addPrograms adds above the include of lib.mk, which reads TEST_PROGS.
func addPrograms(makefile string, scripts []string) string {
	if strings.TrimSpace(makefile) == "" {
		makefile = licence
	}
	var listed []string
	includeAt, offset := -1, 0
	for line := range strings.Lines(makefile) {
		code, _, _ := strings.Cut(line, "#")
		words := strings.FieldsFunc(code, func(r rune) bool { return unicode.IsSpace(r) || r == '=' || r == '\\' })
		if includeAt < 0 && len(words) > 1 && words[0] == "include" && strings.HasSuffix(words[len(words)-1], "lib.mk") {
			includeAt = offset
		}
		listed, offset = append(listed, words...), offset+len(line)
	}
	var added strings.Builder
	for _, script := range scripts {
		if !slices.Contains(listed, script) {
			added.WriteString("TEST_PROGS += " + script + "\n")
		}
	}
	switch {
	case includeAt < 0:
		return endLine(makefile) + added.String() + "\n" + include + "\n"
	case added.Len() == 0:
		return makefile
	}
	return makefile[:includeAt] + added.String() + "\n" + makefile[includeAt:]
}

// addSettings leaves a setting that is there alone, whatever its value.
func addSettings(text string, settings []string) string {
	var present []string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(line)
		if unset, ok := strings.CutSuffix(line, " is not set"); ok {
			line = strings.TrimPrefix(unset, "#")
		}
		name, _, _ := strings.Cut(line, "=")
		present = append(present, strings.TrimSpace(name))
	}
	for _, setting := range settings {
		if name, _, _ := strings.Cut(setting, "="); !slices.Contains(present, name) {
			text = endLine(text) + setting + "\n"
		}
	}
	return text
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
