package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/check/result"
	"rdmascope/internal/wholefile"
)

// hungAfter is far above what all checks take on a busy host, as a run that exceeds it counts as a catch.
const hungAfter = 40 * time.Minute

// lab runs "lab check", and keeps each outcome so that an interrupted score can go on.
type lab struct {
	folder, binary, image string
	flags                 []string
}

// openLab names its folder after all that decides an outcome, so that runs of different builds never mix.
func openLab(parent, binary, image string, flags []string) (lab, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return lab{}, err
	}
	kernel, err := os.ReadFile(image)
	if err != nil {
		return lab{}, err
	}
	digest := sha256.Sum256(slices.Concat(program, kernel, []byte(strings.Join(flags, " "))))
	folder := filepath.Join(parent, fmt.Sprintf("score-%x", digest[:4]))
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return lab{}, err
	}
	// The copies outlast a build that is made meanwhile.
	l := lab{folder: folder, binary: filepath.Join(folder, "rdmascope"), image: filepath.Join(folder, "bzImage"), flags: flags}
	return l, errors.Join(save(l.binary, 0o755, program), save(l.image, 0o644, kernel))
}

func save(path string, mode os.FileMode, content []byte) error {
	return wholefile.Write(path, mode, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// try runs a check, unless that was done before.
func (l lab) try(ctx context.Context, t trial, check string) (ended outcome, err error) {
	out := filepath.Join(l.folder, t.name()+"."+strings.ReplaceAll(check, "/", "."))
	if saved, err := os.ReadFile(out + ".json"); err == nil {
		err = json.Unmarshal(saved, &ended)
		return ended, err
	}
	began := time.Now()
	if ended, err = l.boot(ctx, t, check, out); err != nil {
		return outcome{}, fmt.Errorf("%s with %s: %w", check, t.name(), err)
	}
	fmt.Fprintf(os.Stderr, "score: %s, %s: exit status %d after %.0f s %s\n", t.name(), check, ended.Status, time.Since(began).Seconds(), ended.Evidence)
	content, err := json.Marshal(ended)
	if err != nil {
		return outcome{}, err
	}
	return ended, save(out+".json", 0o644, content)
}

func (l lab) boot(ctx context.Context, t trial, check, out string) (outcome, error) {
	if err := os.RemoveAll(out); err != nil { // an interrupted run left it
		return outcome{}, err
	}
	cmd := exec.CommandContext(ctx, l.binary, append([]string{
		"lab", "check", check, "--kernel", l.image, "--append", t.parameters(), "--device", t.device(),
		"--require", "kmemleak", "--fail-fast", "--timeout", hungAfter.String(), "--json", "--out", out,
	}, l.flags...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	runErr := cmd.Run()
	if err := errors.Join(ctx.Err(), save(out+".log", 0o644, stderr.Bytes())); err != nil {
		return outcome{}, err
	}
	switch status := cmd.ProcessState.ExitCode(); status {
	case exitPassed, exitSkipped:
		return outcome{Status: status}, nil
	case exitFailed:
		return failure(check, stdout.Bytes(), stderr.String()), nil
	}
	return outcome{}, fmt.Errorf("%w: %s", runErr, labError(stderr.String()))
}

// failure finds the first failed check in a report. A guest that died leaves none, and the lab says what became of it.
func failure(check string, stdout []byte, stderr string) outcome {
	var report result.Report
	if json.Unmarshal(stdout, &report) == nil {
		for _, c := range report.Checks {
			if c.Status == result.Fail {
				return outcome{Status: exitFailed, FailedIn: string(c.Name), Evidence: c.Summary}
			}
		}
	}
	return outcome{Status: exitFailed, FailedIn: check, Evidence: labError(stderr)}
}

// labError returns the first line of the error that ended the lab, with the function that crashed in place of the console.
func labError(stderr string) string {
	_, message, _ := strings.Cut(stderr, "rdmascope lab check: ")
	line, _, _ := strings.Cut(message, "\n")
	line, _, _ = strings.Cut(line, "; the console")
	if crash := regexp.MustCompile(`RIP: \w+:(\w+)`).FindStringSubmatch(message); crash != nil {
		line += " in " + crash[1]
	}
	return line
}
