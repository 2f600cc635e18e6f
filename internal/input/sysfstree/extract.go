package sysfstree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"rdmascope/internal/input/format"
)

const (
	// maxAttribute is far above any file that the collector reads in a saved copy.
	maxAttribute = 1 << 20
	// maxDepth is twice that of the deepest path in sysfs.
	maxDepth = 48
	// diskBlock is what the smallest file or folder takes on disk.
	diskBlock = 4096
)

// collected reports whether the collector may read a path, or one below it. It leaves out the bulk of a sosreport.
func collected(name string) bool {
	top, rest, _ := strings.Cut(name, "/")
	second, _, _ := strings.Cut(rest, "/")
	switch top {
	case "sys":
		return rest == "" || collected(rest)
	case "proc":
		return second == "" || strings.Trim(second, "0123456789") != ""
	case "etc":
		return rest == "" || rest == "os-release"
	case "usr": // where etc/os-release leads
		return rest == "" || rest == "lib" || rest == "lib/os-release"
	case "devices":
		return second != "system"
	case "kernel":
		return second != "slab" && second != "tracing"
	}
	return top == "class" || top == "bus" || top == "module" || top == "hostname"
}

// extract copies what the collector reads from an archive's folder into root.
func extract(folder *format.Folder, root *os.Root) error {
	var claimed int64
	defer func() { folder.Budget.ReleaseUnpacked(claimed) }() // the copy is removed before anything else is read
	return fs.WalkDir(folder.FS, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case !collected(name) || strings.Count(name, "/") > maxDepth:
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := entry.Info()
		if err != nil || info.Size() > maxAttribute {
			return err
		}
		if err := errors.Join(folder.Budget.Err(), folder.Budget.Unpack(diskBlock+info.Size())); err != nil {
			return err
		}
		claimed += diskBlock + info.Size()
		if err := extractEntry(folder, root, name, entry); err != nil {
			return fmt.Errorf("unpacking %s into %s: %w", name, path.Dir(root.Name()), err)
		}
		return nil
	})
}

func extractEntry(folder *format.Folder, root *os.Root, name string, entry fs.DirEntry) error {
	switch entry.Type() {
	case fs.ModeDir:
		return root.Mkdir(name, 0o700)
	case fs.ModeSymlink:
		target, err := fs.ReadLink(folder.FS, name)
		if err != nil || target == "" {
			return err
		}
		return root.Symlink(target, name) // the collector follows no link out of root
	}
	file, _, err := folder.OpenRegular(name)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	return root.WriteFile(name, content, 0o600)
}
