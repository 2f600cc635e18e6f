// Package pseudofs reads the small files of sysfs, procfs, configfs and cgroupfs, live or from a saved copy.
package pseudofs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"rdmascope/internal/text"
)

// MaxFileSize is far above any real file; /proc/PID/maps of a large job is the biggest, at a few MiB.
const MaxFileSize = 64 << 20

// Dir is a folder, which need not exist.
type Dir struct {
	path string
	// confined, if set, is what path is relative to.
	confined *savedCopy
}

// At returns a folder of this host.
func At(dir string) Dir { return Dir{path: path.Clean(dir)} }

// Within returns the top of a saved copy. A link that leads out of it is an error, never this host's file.
func Within(root *os.Root) Dir { return Dir{path: ".", confined: newSavedCopy(root)} }

// Name is that of a file or folder that goes by a number, as a process or a port does.
func Name(number uint32) string { return strconv.FormatUint(uint64(number), 10) }

// Sub returns a folder below d.
func (d Dir) Sub(name string) Dir { return Dir{path: d.join(name), confined: d.confined} }

// Path names the folder.
func (d Dir) Path() string { return d.path }

func (d Dir) join(name string) string {
	if name == "." {
		return d.path
	}
	return strings.TrimSuffix(d.path, "/") + "/" + name
}

// open bypasses os.File, which would add four system calls to the three that reading an attribute takes.
func (d Dir) open(name string, flags int) (int, error) {
	flags |= unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC
	if d.confined != nil {
		return d.openConfined(name, flags)
	}
	for {
		fd, err := unix.Open(d.join(name), flags, 0)
		if err == nil {
			return fd, nil
		}
		if !errors.Is(err, unix.EINTR) {
			return -1, &fs.PathError{Op: "open", Path: d.join(name), Err: err}
		}
	}
}

func (d Dir) openConfined(name string, flags int) (int, error) {
	if fd, err := d.confined.openBeneath(d.join(name), flags); err == nil {
		return fd, nil
	} else if errors.Is(err, unix.ENOENT) {
		return -1, &fs.PathError{Op: "open", Path: d.join(name), Err: err}
	}
	info, err := d.confined.Stat(d.join(name))
	if err != nil {
		return -1, err
	}
	if !info.Mode().IsRegular() && !info.IsDir() {
		return -1, &fs.PathError{Op: "open", Path: d.join(name), Err: errors.New("not a regular file")}
	}
	f, err := d.confined.OpenFile(d.join(name), flags, 0)
	if err != nil {
		return -1, err
	}
	defer f.Close()
	return unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}

// Bytes returns a file's content.
func (d Dir) Bytes(name string) ([]byte, error) {
	fd, err := d.open(name, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	data := make([]byte, 0, 128)
	for {
		n, err := unix.Read(fd, data[len(data):cap(data)])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, &fs.PathError{Op: "read", Path: d.join(name), Err: err}
		case n == 0:
			return data, nil
		case len(data)+n > MaxFileSize:
			return nil, &fs.PathError{Op: "read", Path: d.join(name), Err: unix.EFBIG}
		}
		data = data[:len(data)+n]
		if len(data) == cap(data) {
			data = slices.Grow(data, max(4096, len(data)))
		}
	}
}

// Text returns a file's content without the white space around it, and without what an editor or archiver may have added.
func (d Dir) Text(name string) (string, error) {
	data, err := d.Bytes(name)
	return strings.Trim(strings.TrimPrefix(string(data), "\ufeff"), " \t\r\n\x00"), err
}

// TextOrEmpty is like Text, but gives "" for a file that cannot be read.
func (d Dir) TextOrEmpty(name string) string {
	text, _ := d.Text(name)
	return text
}

// Uint reads a decimal number, or a hexadecimal one that starts with 0x.
func (d Dir) Uint(name string) (uint64, error) {
	text, err := d.Text(name)
	if err != nil {
		return 0, err
	}
	digits, base := text, 10
	if hex, ok := strings.CutPrefix(text, "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		return 0, &fs.PathError{Op: "read", Path: d.join(name), Err: fmt.Errorf("reads %.40q", text)}
	}
	return n, nil
}

// Names lists the folder in natural order.
func (d Dir) Names() ([]string, error) {
	fd, err := d.open(".", unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var names []string
	var buf [4096]byte
	for {
		n, err := unix.ReadDirent(fd, buf[:])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, &fs.PathError{Op: "list", Path: d.path, Err: err}
		case n == 0:
			slices.SortFunc(names, text.CompareNatural)
			return names, nil
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}

// Numbers lists the entries whose names are numbers, in order.
func (d Dir) Numbers() ([]uint32, error) {
	names, err := d.Names()
	var numbers []uint32
	for _, name := range names {
		if n, err := strconv.ParseUint(name, 10, 32); err == nil {
			numbers = append(numbers, uint32(n))
		}
	}
	return numbers, err
}

// Link returns a symbolic link's target.
func (d Dir) Link(name string) (string, error) {
	if d.confined != nil {
		return d.confined.Readlink(d.join(name))
	}
	return os.Readlink(d.join(name))
}

// LinkBase returns the last element of a link's target, or "" if there is no such link.
func (d Dir) LinkBase(name string) string {
	target, err := d.Link(name)
	if err != nil {
		return ""
	}
	return path.Base(target)
}

// Stat follows links.
func (d Dir) Stat(name string) (fs.FileInfo, error) {
	if d.confined != nil {
		return d.confined.Stat(d.join(name))
	}
	return os.Stat(d.join(name))
}

// Has reports whether name exists.
func (d Dir) Has(name string) bool {
	if d.confined != nil {
		if _, err := d.confined.typeBeneath(d.join(name)); err == nil || errors.Is(err, unix.ENOENT) {
			return err == nil
		}
	}
	_, err := d.Stat(name)
	return err == nil
}

// Cause is err without the path, for a message that names the file already.
func Cause(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}

// Open opens a file of which only parts may be read, such as PCI configuration space or a process's memory.
func (d Dir) Open(name string) (*os.File, error) {
	fd, err := d.open(name, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), d.join(name)), nil
}

// Glob lists the paths below d that match a pattern whose elements are those of path.Match.
func (d Dir) Glob(pattern string) []string {
	first, rest, deeper := strings.Cut(pattern, "/")
	names := []string{first}
	if strings.ContainsAny(first, "*?[") {
		names, _ = d.Names()
		names = slices.DeleteFunc(names, func(name string) bool {
			match, _ := path.Match(first, name)
			return !match
		})
	} else if !deeper && !d.Has(first) {
		return nil
	}
	if !deeper {
		return names
	}
	var paths []string
	for _, name := range names {
		for _, below := range d.Sub(name).Glob(rest) {
			paths = append(paths, name+"/"+below)
		}
	}
	return paths
}

// Texts reads the files that match the patterns, by path. Those that cannot be read are left out.
func (d Dir) Texts(patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		for _, name := range d.Glob(pattern) {
			if text, err := d.Text(name); err == nil {
				texts[name] = text
			}
		}
	}
	return texts
}
