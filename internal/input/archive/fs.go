// Package archive presents a tar or zip file as a folder, so that the order of its members does not matter. Nothing is
// created under a member's name, and neither a name nor a link can lead out of the archive.
package archive

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/input/format"
)

const (
	// memberCost is about the memory that a member's node takes, without its name.
	memberCost = 256
	// maxLinks is the kernel's limit on symbolic links in one path.
	maxLinks = 40
)

// FS is the members of an archive, or of a folder in one.
type FS struct {
	root *node
	// taken is how much of the budget's memory the members take.
	budget *format.Budget
	taken  int64
}

// node is a file, folder or symbolic link. It is its own fs.FileInfo.
type node struct {
	name     string
	mode     fs.FileMode
	size     int64
	children map[string]*node
	target   string
	// A regular file has either content or open.
	content *io.SectionReader
	open    func() (io.ReadCloser, error)
}

func (n *node) Name() string       { return n.name }
func (n *node) Size() int64        { return n.size }
func (n *node) Mode() fs.FileMode  { return n.mode }
func (n *node) ModTime() time.Time { return time.Time{} }
func (n *node) IsDir() bool        { return n.mode.IsDir() }
func (n *node) Sys() any           { return nil }

func newFS(budget *format.Budget) *FS {
	return &FS{root: &node{name: ".", mode: fs.ModeDir}, budget: budget}
}

func (f *FS) take(memory int64) error {
	err := f.budget.Take(memory)
	if err == nil {
		f.taken += memory
	}
	return err
}

// Close gives the members' memory back to the budget.
func (f *FS) Close() { f.budget.Release(f.taken) }

func fileOf(content *io.SectionReader) *node { return &node{size: content.Size(), content: content} }

// clean makes a member's name relative to the top of the archive, whatever it starts with.
func clean(name string) string { return path.Clean("/" + name)[1:] }

// add puts a member in its place, with the folders above it. A later member replaces an earlier one, as on unpacking.
func (f *FS) add(name string, member *node) error {
	if name == "" {
		return nil
	}
	if err := f.take(int64(len(name) + len(member.target))); err != nil {
		return err
	}
	dir := f.root
	for more := true; more; {
		var element string
		element, name, more = strings.Cut(name, "/")
		child := dir.children[element]
		if child == nil || !child.IsDir() || !more && !member.IsDir() {
			if err := f.take(memberCost); err != nil {
				return err
			}
			child = member
			if more {
				child = &node{mode: fs.ModeDir}
			}
			if dir.children == nil {
				dir.children = map[string]*node{}
			}
			child.name, dir.children[element] = element, child
		}
		dir = child
	}
	return nil
}

// find resolves a path. It follows a link in the last element only if follow is set.
func (f *FS) find(name string, follow bool) (*node, error) {
	trail, rest := []*node{f.root}, strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		element := rest[0]
		rest = rest[1:]
		switch child := trail[len(trail)-1].children[element]; {
		case element == "" || element == ".":
		case element == ".." && len(trail) > 1:
			trail = trail[:len(trail)-1]
		case child == nil:
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		case child.mode != fs.ModeSymlink || len(rest) == 0 && !follow:
			trail = append(trail, child)
		case links == maxLinks || path.IsAbs(child.target):
			return nil, &fs.PathError{Op: "open", Path: name, Err: errors.New("a symbolic link loops or leaves the archive")}
		default:
			rest = append(strings.Split(child.target, "/"), rest...)
			links++
		}
	}
	return trail[len(trail)-1], nil
}

// Stat implements fs.StatFS.
func (f *FS) Stat(name string) (fs.FileInfo, error) { return f.find(name, true) }

// Lstat implements fs.ReadLinkFS.
func (f *FS) Lstat(name string) (fs.FileInfo, error) { return f.find(name, false) }

// ReadLink implements fs.ReadLinkFS.
func (f *FS) ReadLink(name string) (string, error) {
	n, err := f.find(name, false)
	if err != nil {
		return "", err
	}
	return n.target, nil
}

// Sub implements fs.SubFS.
func (f *FS) Sub(dir string) (fs.FS, error) {
	n, err := f.find(dir, true)
	if err != nil {
		return nil, err
	}
	return &FS{root: n}, nil
}

// ReadDir implements fs.ReadDirFS.
func (f *FS) ReadDir(name string) ([]fs.DirEntry, error) {
	n, err := f.find(name, true)
	if err != nil {
		return nil, err
	}
	entries := make([]fs.DirEntry, 0, len(n.children))
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		entries = append(entries, fs.FileInfoToDirEntry(n.children[name]))
	}
	return entries, nil
}

// Open opens a regular file. The result is also an io.ReaderAt, unless the archive holds the member compressed.
func (f *FS) Open(name string) (fs.File, error) {
	n, err := f.find(name, true)
	switch {
	case err != nil:
		return nil, err
	case n.content != nil:
		return storedFile{io.NewSectionReader(n.content, 0, n.size), n}, nil
	case n.open == nil:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	stream, err := n.open()
	if err != nil {
		return nil, err
	}
	return streamedFile{stream, n}, nil
}

type storedFile struct {
	*io.SectionReader
	info fs.FileInfo
}

func (f storedFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f storedFile) Close() error               { return nil }

type streamedFile struct {
	io.ReadCloser
	info fs.FileInfo
}

func (f streamedFile) Stat() (fs.FileInfo, error) { return f.info, nil }
