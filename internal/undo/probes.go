package undo

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const removeProbes kind = "remove-probes"

// RemoveProbes deletes a group's events from tracefs's kprobe_events file. The kernel refuses while one is enabled, so
// record this before the instance that uses them.
func RemoveProbes(path, group string) Action {
	return Action{Kind: removeProbes, Path: path, Value: group}
}

func removeProbeGroup(path, group string) error {
	listing, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// Never truncate this file: that deletes everybody's probes.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(listing)) {
		head, _, _ := strings.Cut(line, " ")
		if _, name, _ := strings.Cut(head, ":"); strings.HasPrefix(name, group+"/") {
			_, failure := file.WriteString("-:" + name + "\n")
			err = errors.Join(err, ignore(failure, unix.ENOENT)) // an event with two probes is listed twice
		}
	}
	return errors.Join(err, file.Close())
}
