package dumpfile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/snapshot"
)

// Output is a dump's file before it has its name, which it gets only when it is whole.
type Output struct {
	path string
	file *os.File
	// partial is the file's name meanwhile. It is empty for a pipe or a device, which is written directly.
	partial string
}

// Create prepares to write path, with mode 0600. Call it before collecting, so that a wrong path costs nothing.
func Create(path string) (*Output, error) {
	o := &Output{path: path}
	var err error
	if info, statErr := os.Stat(path); statErr == nil && !info.Mode().IsRegular() {
		o.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	} else if o.file, err = os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.partial"); err == nil {
		o.partial = o.file.Name()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %s", path, pseudofs.Cause(err))
	}
	return o, nil
}

// Save writes the dump, and gives it its name.
func (o *Output) Save(ctx context.Context, s *snapshot.Snapshot) error {
	err := Write(ctx, o.file, s)
	if err == nil && o.partial != "" {
		if err = o.file.Sync(); err == nil {
			err = errors.Join(o.file.Close(), ctx.Err())
		}
		if err == nil {
			err = os.Rename(o.partial, o.path)
		}
	}
	switch {
	case errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT):
		return fmt.Errorf("cannot write %s: the disk is full; name a file elsewhere with -o", o.path)
	case err != nil:
		return fmt.Errorf("cannot write %s: %w", o.path, err)
	}
	o.partial = ""
	return nil
}

// Close removes what Save has not finished.
func (o *Output) Close() {
	_ = o.file.Close()
	if o.partial != "" {
		_ = os.Remove(o.partial)
	}
}
