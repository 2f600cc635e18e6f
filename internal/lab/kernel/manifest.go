package kernel

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"rdmascope/internal/wholefile"
)

const manifestFile = ".manifest"

// manifest lists the files of a folder in the cache, as they were when it was made.
type manifest []listedFile

type listedFile struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Modified is in nanoseconds since 1970. A file is read again only if that has changed.
	Modified int64 `json:"modified"`
	// CRC is 0 for a symbolic link.
	CRC uint32 `json:"crc"`
}

// findDamage says what is wrong with a folder of the cache, or returns nil. It normally costs one lstat for each file.
// A folder without a readable manifest is judged by checkContent, and gets a manifest if it passes.
func findDamage(dir string, checkContent func(dir string) error) error {
	var m manifest
	data, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if err != nil || json.Unmarshal(data, &m) != nil || len(m) == 0 {
		if err := checkContent(dir); err != nil {
			return err
		}
		_ = writeManifest(dir) // a read-only cache is judged by its content each time
		return nil
	}
	touched := false
	for i := range m {
		modified := m[i].Modified
		if err := m[i].verify(dir); err != nil {
			return err
		}
		touched = touched || m[i].Modified != modified
	}
	if touched { // as in a cache that was copied or restored
		_ = m.save(dir) // otherwise the files are only read again next time
	}
	return nil
}

// verify updates Modified if the content is unchanged.
func (f *listedFile) verify(dir string) error {
	path := filepath.Join(dir, f.Path)
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return describeMissing(path, err)
	case info.Size() != f.Size:
		return fmt.Errorf("%s has %d bytes instead of %d", path, info.Size(), f.Size)
	case info.ModTime().UnixNano() == f.Modified:
		return nil
	}
	now, err := listFile(dir, f.Path)
	if err != nil {
		return err
	}
	if now.CRC != f.CRC {
		return fmt.Errorf("the content of %s has changed", path)
	}
	*f = now
	return nil
}

func describeMissing(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing", path)
	}
	return err
}

func listFile(dir, name string) (listedFile, error) {
	path := filepath.Join(dir, name)
	info, err := os.Lstat(path)
	if err != nil {
		return listedFile{}, err
	}
	listed := listedFile{Path: name, Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if !info.Mode().IsRegular() {
		return listed, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return listedFile{}, err
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, file)
	listed.CRC = sum.Sum32()
	return listed, err
}

func writeManifest(dir string) error {
	var m manifest
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && isUnlisted(name):
			return fs.SkipDir
		case entry.IsDir() || isUnlisted(name):
			return nil
		}
		listed, err := listFile(dir, name)
		m = append(m, listed)
		return err
	})
	if err != nil {
		return err
	}
	return m.save(dir)
}

// isUnlisted leaves out the manifest and its drafts, a package's documentation, and the decompressed kernel, which has
// a manifest of its own.
func isUnlisted(name string) bool {
	return name[0] == '.' || name == "usr/share" || name == elfFolder || strings.HasPrefix(name, elfFolder+".")
}

func (m manifest) save(dir string) error {
	return wholefile.Write(filepath.Join(dir, manifestFile), 0o644, func(w io.Writer) error { return json.NewEncoder(w).Encode(m) })
}
