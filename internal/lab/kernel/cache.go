package kernel

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// folder is a folder of the cache that can be made again at any time.
type folder struct {
	// name is its path in the store.
	name string
	// fill makes its content in an empty folder.
	fill func(dir string) error
	// check judges its content if it has no manifest.
	check func(dir string) error
}

// cached returns the path of a folder, which it first makes if that is absent or damaged. The folder appears whole or
// not at all, and a damaged one stays until its replacement is ready.
func (s Store) cached(ctx context.Context, f folder) (string, error) {
	dir := filepath.Join(s.Dir, f.name)
	if exists(dir) && findDamage(dir, f.check) == nil {
		return dir, nil
	}
	unlock, err := s.lock(ctx, dir)
	if err != nil {
		return "", fmt.Errorf("%s is absent or damaged, and cannot be made: %w: set XDG_CACHE_HOME to a writable folder", dir, err)
	}
	defer unlock()
	var damage error
	if exists(dir) {
		if damage = findDamage(dir, f.check); damage == nil {
			return dir, nil // another run has made it
		}
		s.sayf("the cache is damaged: %v; making %s again", damage, dir)
	}
	draft := dir + ".partial"
	if err := f.replace(dir, draft); err != nil {
		return "", notMended(damage, dir, errors.Join(err, os.RemoveAll(draft)))
	}
	return dir, nil
}

func (f folder) replace(dir, draft string) error {
	if err := emptyFolder(draft); err != nil {
		return err
	}
	if err := f.fill(draft); err != nil {
		return err
	}
	if err := writeManifest(draft); err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

// notMended explains an error in making dir, if the reason for making it was damage.
func notMended(damage error, dir string, err error) error {
	if damage == nil {
		return err
	}
	return fmt.Errorf("the cache is damaged (%w), and %s could not be made again: %w\n"+
		"correct that and run this again, or delete the folder and restore it from a copy, or give another --kernel", damage, dir, err)
}

func emptyFolder(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o755)
}

// lock keeps other runs from working on dir.
func (s Store) lock(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(dir+".lock", os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	for first := true; errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK); first = false {
		if first {
			s.sayf("waiting for another run that is preparing %s", dir)
		}
		select {
		case <-ctx.Done():
			unlock()
			return nil, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
	return unlock, nil
}

// digest makes a short folder name out of what identifies its content.
func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:6])
}
