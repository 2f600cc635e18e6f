package wholefile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// maxLinks is the kernel's limit on symbolic links in one path.
const maxLinks = 40

// RefusePlanted follows path as the kernel would, and fails at a symbolic link or a pipe that another user may have put
// there to redirect the output. It does not rely on fs.protected_symlinks, which may be off and covers only sticky folders.
func RefusePlanted(path string) error {
	return refusePlantedBy(path, isStranger)
}

func refusePlantedBy(path string, isStranger func(uid uint32) bool) error {
	dir := "."
	if filepath.IsAbs(path) {
		dir = "/"
	}
	rest := strings.Split(path, "/")
	for links := 0; len(rest) > 0 && links <= maxLinks; {
		name := filepath.Join(dir, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(name)
		if err != nil {
			return nil //nolint:nilerr // nothing is planted here, and opening the file reports any other error
		}
		kind, uid := info.Mode().Type(), owner(info)
		if kind == fs.ModeNamedPipe && isStranger(uid) && isGuestIn(dir, uid) {
			return fmt.Errorf("%s is a pipe that belongs to another user (uid %d): name another file", name, uid)
		}
		if kind != fs.ModeSymlink {
			dir = name
			continue
		}
		// A link to a folder, made by the owner of the folder that holds it, is an ordinary part of a site's layout.
		if isStranger(uid) && (len(rest) == 0 || isGuestIn(dir, uid)) {
			return fmt.Errorf("%s is a symbolic link that belongs to another user (uid %d): name the real file instead", name, uid)
		}
		target, err := os.Readlink(name)
		if err != nil {
			return err
		}
		if filepath.IsAbs(target) {
			dir = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
		links++
	}
	return nil
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// isGuestIn reports whether anyone may write to dir, and uid does not own it.
func isGuestIn(dir string, uid uint32) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode().Perm()&0o002 != 0 && owner(info) != uid
}

// isStranger reports whether uid is neither this user, nor the one who ran sudo, nor the administrator. In a user
// namespace the administrator is not 0, but still owns the root folder.
func isStranger(uid uint32) bool {
	if uid == 0 || int(uid) == os.Geteuid() || strconv.Itoa(int(uid)) == os.Getenv("SUDO_UID") {
		return false
	}
	root, err := os.Stat("/")
	return err != nil || owner(root) != uid
}
