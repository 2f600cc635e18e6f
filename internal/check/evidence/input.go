package evidence

import (
	"os"
	"path/filepath"
)

// Input is a file that a run reads, and so must not replace.
type Input struct {
	// Flag is the flag that led to it, such as --baseline.
	Flag string
	Path string
}

// isIn reports whether the input, or a link on the way to it, is an entry of dir.
func (in Input) isIn(dir string) bool {
	const mostLinks = 40 // as in the kernel
	path := in.Path
	for range mostLinks {
		parent, _ := filepath.Split(path) // not cleaned, because ".." after a link is not the folder above the link
		if sameFile(parent+".", dir) {
			return true
		}
		target, err := os.Readlink(path)
		if err != nil {
			return false
		}
		if !filepath.IsAbs(target) {
			target = parent + target
		}
		path = target
	}
	return false
}

// Is reports whether writing to path would change the input.
func (in Input) Is(path string) bool { return sameFile(in.Path, path) }

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
