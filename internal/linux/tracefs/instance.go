package tracefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Instance is a set of ring buffers and settings that nobody else uses.
type Instance struct{ fs FS }

// InstanceDir is the folder that Create makes. Removing it removes the instance.
func (f FS) InstanceDir(name string) string { return filepath.Join(f.Root, "instances", name) }

// Create makes an instance, with no event enabled.
func (f FS) Create(name string) (*Instance, error) {
	dir := f.InstanceDir(name)
	switch err := os.Mkdir(dir, 0o700); {
	case errors.Is(err, fs.ErrPermission):
		return nil, ErrNotRoot
	case err != nil:
		return nil, fmt.Errorf("creating a trace instance: %w", err)
	}
	return &Instance{FS{Root: dir}}, nil
}

// Remove deletes the instance. Its buffers must be closed first.
func (i *Instance) Remove() error { return os.Remove(i.fs.Root) }

// Enable turns on an event or a system.
func (i *Instance) Enable(name EventName) error { return i.writeEvent(name, "enable", "1") }

// Filter keeps only the records of an event for which a kernel filter expression holds.
func (i *Instance) Filter(name EventName, expression string) error {
	return i.writeEvent(name, "filter", expression)
}

func (i *Instance) writeEvent(name EventName, file, value string) error {
	err := i.write(filepath.Join(name.dir(), file), value)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", name, ErrNoEvent)
	}
	return err
}

// SetBufferSize sets each CPU's buffer, in bytes.
func (i *Instance) SetBufferSize(size int) error {
	return i.write("buffer_size_kb", strconv.Itoa(max(1, size>>10)))
}

// MonotonicClock is the kernel's name for the clock of UseMonotonicClock.
const MonotonicClock = "mono"

// UseMonotonicClock stamps events with CLOCK_MONOTONIC, which unlike the default agrees between CPUs.
func (i *Instance) UseMonotonicClock() error { return i.write("trace_clock", MonotonicClock) }

// RecordProcesses makes the kernel note the process of each thread that traces.
func (i *Instance) RecordProcesses() error { return i.write("options/record-tgid", "1") }

// Pause stops recording and leaves the buffers to be read.
func (i *Instance) Pause() error { return i.write("tracing_on", "0") }

// Mark adds a line of text to the trace, as an event of the calling thread.
func (i *Instance) Mark(text string) error { return i.write("trace_marker", text) }

func (i *Instance) write(name, value string) error {
	f, err := os.OpenFile(filepath.Join(i.fs.Root, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

// CPUs lists the CPUs that can have a buffer.
func (i *Instance) CPUs() ([]int, error) {
	entries, err := os.ReadDir(filepath.Join(i.fs.Root, "per_cpu"))
	var cpus []int
	for _, entry := range entries {
		if cpu, err := strconv.Atoi(strings.TrimPrefix(entry.Name(), "cpu")); err == nil {
			cpus = append(cpus, cpu)
		}
	}
	slices.Sort(cpus)
	return cpus, err
}

// Lost counts the events of one CPU that were overwritten or dropped before being read.
func (i *Instance) Lost(cpu int) (int64, error) {
	stats, err := i.fs.read(cpuFile(cpu, "stats"))
	var lost int64
	for line := range strings.Lines(stats) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if key == "overrun" || key == "commit overrun" || key == "dropped events" {
			n, err := strconv.ParseInt(value, 10, 64)
			if err != nil {
				return 0, fmt.Errorf("statistics of CPU %d: %w", cpu, err)
			}
			lost += n
		}
	}
	return lost, err
}

func cpuFile(cpu int, name string) string { return fmt.Sprintf("per_cpu/cpu%d/%s", cpu, name) }

// Buffer reads one CPU's pages without ever waiting.
type Buffer struct{ fd int }

// OpenBuffer opens one CPU's binary ring buffer.
func (i *Instance) OpenBuffer(cpu int) (Buffer, error) {
	path := filepath.Join(i.fs.Root, cpuFile(cpu, "trace_pipe_raw"))
	// Not an os.File, whose poller would turn EAGAIN into a wait.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return Buffer{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return Buffer{fd}, nil
}

// ReadPage consumes the next page, full or not, and is false if the buffer is empty.
func (b Buffer) ReadPage(page []byte) (bool, error) {
	for {
		n, err := unix.Read(b.fd, page)
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ENODEV): // ENODEV: the CPU has never been online
			return false, nil
		case err != nil:
			return false, fmt.Errorf("reading the trace buffer: %w", err)
		default:
			return n > 0, nil
		}
	}
}

// Close releases the buffer.
func (b Buffer) Close() error { return unix.Close(b.fd) }
