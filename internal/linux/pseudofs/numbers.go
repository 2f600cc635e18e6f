package pseudofs

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// EachUint gives visit what Uint gives for each name. It walks the folder's path once, which makes a scrape of hundreds
// of counters much cheaper.
func (d Dir) EachUint(names []string, visit func(name string, value uint64, err error)) {
	if len(names) == 0 {
		return
	}
	dir, err := d.open(".", unix.O_DIRECTORY)
	if err == nil {
		defer unix.Close(dir)
	}
	for _, name := range names {
		value, plain := uint64(0), false
		if err == nil {
			value, plain = d.plainUint(dir, name)
		}
		if plain {
			visit(name, value, nil)
		} else {
			value, err := d.Uint(name)
			visit(name, value, err)
		}
	}
}

// plainUint reads a regular file that holds a decimal number and a newline, and leaves all else to Uint.
func (d Dir) plainUint(dir int, name string) (value uint64, ok bool) {
	// A saved copy may hold a device node, which must not even be opened.
	var status unix.Stat_t
	if d.confined != nil && (unix.Fstatat(dir, name, &status, unix.AT_SYMLINK_NOFOLLOW) != nil || status.Mode&unix.S_IFMT != unix.S_IFREG) {
		return 0, false
	}
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	var text [32]byte
	n, err := unix.Read(fd, text[:])
	if err != nil || n == len(text) {
		return 0, false
	}
	value, err = strconv.ParseUint(string(bytes.TrimSuffix(text[:n], []byte("\n"))), 10, 64)
	return value, err == nil
}
