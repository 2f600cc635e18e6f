package pseudofs

import (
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

// openBeneath has the kernel confine a path, in one call where os.Root takes two for each element. It opens only a
// regular file or a folder, and leaves every failure to os.Root, as a kernel before 5.6 has no openat2.
func (c *savedCopy) openBeneath(path string, flags int) (fd int, ok bool) {
	if c.top == nil {
		return -1, false
	}
	defer runtime.KeepAlive(c.top)
	top := int(c.top.Fd())
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(top, path, &how)
	if err != nil {
		return -1, false
	}
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	_ = unix.Close(fd)
	if kind := stat.Mode & unix.S_IFMT; err != nil || kind != unix.S_IFREG && kind != unix.S_IFDIR {
		return -1, false
	}
	how.Flags = uint64(flags)
	fd, err = unix.Openat2(top, path, &how)
	return fd, err == nil
}
