package tracefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ProbeFile is where kprobe events are defined. Unlike an instance's settings it is shared by the whole host.
func (f FS) ProbeFile() string { return filepath.Join(f.Root, "kprobe_events") }

// DefineProbe adds a kprobe event, written as Documentation/trace/kprobetrace.rst says.
func (f FS) DefineProbe(definition string) error {
	// Without O_APPEND and with O_TRUNC, opening would delete everybody's probes.
	file, err := os.OpenFile(f.ProbeFile(), os.O_WRONLY|os.O_APPEND, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("this kernel has no kprobe events (CONFIG_KPROBE_EVENTS)")
	case errors.Is(err, fs.ErrPermission):
		return errors.New("kprobe events are forbidden: they need root, and a kernel that is not locked down")
	case err != nil:
		return err
	}
	if _, err = file.WriteString(definition + "\n"); err != nil {
		err = fmt.Errorf("the kernel refused a kprobe event (see %s): %w", filepath.Join(f.Root, "error_log"), errors.Unwrap(err))
	}
	return errors.Join(err, file.Close())
}

// Disable turns off an event or a system.
func (i *Instance) Disable(name EventName) error { return i.writeEvent(name, "enable", "0") }

// TakeText empties the instance's buffers, and gives what they held as the kernel prints it.
func (i *Instance) TakeText() (string, error) {
	text, err := i.fs.read("trace")
	if err != nil {
		return "", err
	}
	return text, os.WriteFile(filepath.Join(i.fs.Root, "trace"), nil, 0)
}
