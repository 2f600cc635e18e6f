// Package tracefs drives the kernel's tracing file system, through private instances only.
package tracefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Why Find can fail.
var (
	ErrNotMounted = errors.New(`tracefs is not mounted: mount it with "mount -t tracefs nodev /sys/kernel/tracing"`)
	ErrNotRoot    = errors.New("tracefs needs root: run this with sudo")
)

// ErrNoEvent reports an event or system that this kernel lacks, or whose module is not loaded.
var ErrNoEvent = errors.New("no such trace event")

// FS is a mounted tracefs.
type FS struct{ Root string }

// Find looks for tracefs among this process's mounts.
func Find() (FS, error) {
	mounts, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return FS{}, fmt.Errorf("looking for tracefs: %w", err)
	}
	return findIn(string(mounts))
}

func findIn(mounts string) (FS, error) {
	var direct, underDebugfs []string
	for line := range strings.Lines(mounts) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			continue
		}
		switch dir := strings.ReplaceAll(fields[1], `\040`, " "); fields[2] {
		case "tracefs":
			direct = append(direct, dir)
		case "debugfs":
			underDebugfs = append(underDebugfs, filepath.Join(dir, "tracing")) // mounts itself when entered
		}
	}
	failure := ErrNotMounted
	for _, dir := range append(direct, underDebugfs...) {
		// A container may hide a listed mount, so only opening tells.
		f, err := os.Open(filepath.Join(dir, "instances"))
		if err == nil {
			return FS{Root: dir}, f.Close()
		}
		if errors.Is(err, fs.ErrPermission) {
			failure = ErrNotRoot
		}
	}
	return FS{}, failure
}

// EventName is "system:event", or "system" for all its events.
type EventName string

func (n EventName) dir() string {
	return filepath.Join("events", strings.Replace(string(n), ":", "/", 1))
}

// AvailableEvents lists every event of the kernel and its loaded modules.
func (f FS) AvailableEvents() ([]EventName, error) {
	text, err := f.read("available_events")
	var names []EventName
	for name := range strings.FieldsSeq(text) {
		names = append(names, EventName(name))
	}
	return names, err
}

// Expand lists the events that a name stands for.
func (f FS) Expand(name EventName) ([]EventName, error) {
	entries, err := os.ReadDir(filepath.Join(f.Root, name.dir()))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", name, ErrNoEvent)
	case err != nil:
		return nil, err
	case strings.Contains(string(name), ":"):
		return []EventName{name}, nil
	}
	var names []EventName
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, name+":"+EventName(entry.Name()))
		}
	}
	return names, nil
}

// Format gives the text that describes one event's records.
func (f FS) Format(name EventName) (string, error) {
	return f.read(filepath.Join(name.dir(), "format"))
}

// Headers gives the texts that describe a ring buffer's pages and records.
func (f FS) Headers() (page, record string, err error) {
	if page, err = f.read("events/header_page"); err != nil {
		return "", "", err
	}
	record, err = f.read("events/header_event")
	return page, record, err
}

// TaskNames gives the kernel's table of the threads that traced lately: a pid and a name on each line.
func (f FS) TaskNames() (string, error) { return f.read("saved_cmdlines") }

// TaskGroups is the same table with process ids. It fills only while an instance has RecordProcesses on.
func (f FS) TaskGroups() (string, error) { return f.read("saved_tgids") }

func (f FS) read(name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(f.Root, name))
	return string(data), err
}
