package pseudofs

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// savedCopy is a folder that no path may lead out of.
type savedCopy struct {
	*os.Root
	// top is nil if it could not be opened. The garbage collector closes it.
	top *os.File
}

func newSavedCopy(root *os.Root) *savedCopy {
	top, _ := root.Open(".")
	return &savedCopy{root, top}
}

// openat2 has the kernel confine a path, in one call where os.Root takes two for each element. Callers leave every
// failure but ENOENT to os.Root, as a kernel before 5.6 lacks the call.
func (c *savedCopy) openat2(path string, flags int) (int, error) {
	defer runtime.KeepAlive(c.top)
	return unix.Openat2(int(c.top.Fd()), path, &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_MAGICLINKS})
}

// typeBeneath gives a file's S_IFMT bits without opening it.
func (c *savedCopy) typeBeneath(path string) (uint32, error) {
	fd, err := c.openat2(path, unix.O_PATH|unix.O_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	return stat.Mode & unix.S_IFMT, err
}

// openBeneath opens only a regular file or a folder.
func (c *savedCopy) openBeneath(path string, flags int) (int, error) {
	if flags&unix.O_DIRECTORY != 0 { // the kernel opens nothing else then
		return c.openat2(path, flags)
	}
	// One stat decides the usual cases. It is not confined to the root, but it reveals only a file type, and the open is confined.
	var stat unix.Stat_t
	switch err := unix.Fstatat(int(c.top.Fd()), path, &stat, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT); {
	case errors.Is(err, unix.ENOENT):
		return -1, err
	case err == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG:
		return c.openat2(path, flags)
	}
	kind, err := c.typeBeneath(path)
	if err != nil {
		return -1, err
	}
	if kind != unix.S_IFREG && kind != unix.S_IFDIR {
		return -1, unix.EINVAL
	}
	return c.openat2(path, flags)
}
