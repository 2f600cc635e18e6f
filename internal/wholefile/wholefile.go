// Package wholefile writes the files that a user names, without destroying anything.
//
// A file gets its name only when it is complete, so a full disk or an interruption leaves what was there before. No
// function here follows a symbolic link that another user may have planted.
//
// A command calls Check for each output flag before it starts work, and writes the file afterwards:
//
//	if err := wholefile.Check(path, wholefile.HTML, inputs...); err != nil {
//		return err
//	}
//	...
//	return wholefile.Write(path, 0o666, func(w io.Writer) error { ... })
//
// Check refuses to replace an input, or a file of another Kind. That catches "--html *.tar.gz", where the shell makes
// the first dump the flag's value. A file that must be readable while it grows, such as a capture, is opened with
// Stream instead of Write.
package wholefile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Draft is a file that is being written under a temporary name.
type Draft struct {
	*os.File
	// path is what the user called it. target is that with links followed, and is empty for a pipe or a device,
	// which is written directly.
	path, target string
}

// Create starts a draft with mode, less the umask. Call it before costly work, so that a wrong path costs nothing.
func Create(path string, mode fs.FileMode) (*Draft, error) {
	d := &Draft{path: path, target: path}
	if err := RefusePlanted(path); err != nil {
		return nil, d.failure(err)
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err != nil:
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder: name a file", path)
	case info.Mode().IsRegular():
		d.target, err = filepath.EvalSymlinks(path)
	default:
		d.target = ""
		d.File, err = os.OpenFile(path, os.O_WRONLY, 0)
	}
	if err == nil && d.target != "" {
		name := filepath.Join(filepath.Dir(d.target), ".rdmascope-"+rand.Text()+".partial")
		d.File, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	}
	if err != nil {
		return nil, d.failure(err)
	}
	return d, nil
}

// Save writes the content, and gives the file its name.
func (d *Draft) Save(write func(io.Writer) error) error {
	err := write(d.File)
	if err == nil && d.target != "" {
		err = d.Sync()
	}
	if err == nil && d.target != "" {
		err = os.Rename(d.Name(), d.target)
	}
	if err != nil {
		return d.failure(err)
	}
	return nil
}

// Discard closes the draft, and removes it unless Save has succeeded.
func (d *Draft) Discard() {
	_ = d.Close() // Save's Sync has reported any write error
	if d.target != "" {
		_ = os.Remove(d.Name())
	}
}

// failure leaves out the draft's own name, which means nothing to the user.
func (d *Draft) failure(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("cannot write %s: %w", d.path, err)
}

// Write creates, saves and discards a draft.
func Write(path string, mode fs.FileMode, write func(io.Writer) error) error {
	d, err := Create(path, mode)
	if err != nil {
		return err
	}
	defer d.Discard()
	return d.Save(write)
}

// Stream replaces path with an empty file at once, and returns it open for writing. The caller closes it.
func Stream(path string, mode fs.FileMode) (*os.File, error) {
	d, err := Create(path, mode)
	if err != nil {
		return nil, err
	}
	if err := d.Save(func(io.Writer) error { return nil }); err != nil {
		d.Discard()
		return nil, err
	}
	return d.File, nil
}

// Probe finds out whether Write could start. It does not open a pipe, whose reader would see an end of file.
func Probe(path string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		if err := RefusePlanted(path); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
		return nil
	}
	d, err := Create(path, 0o600)
	if err == nil {
		d.Discard()
	}
	return err
}
