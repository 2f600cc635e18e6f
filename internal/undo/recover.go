package undo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Recover reverses what dead runs left in dir, and returns what it did. Live runs are left alone.
func Recover(dir string) (done []Action, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), journalSuffix) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		actions, failure := recoverFile(path)
		done = append(done, actions...)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", path, failure))
		}
	}
	return done, err
}

func recoverFile(path string) ([]Action, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if !claim(file) {
		return nil, file.Close()
	}
	content, err := io.ReadAll(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	// A last line that was cut short was never acted on.
	content = content[:bytes.LastIndexByte(content, '\n')+1]
	pending, err := parsePending(content)
	if err == nil {
		err = file.Truncate(int64(len(content)))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return (&Journal{file: file, path: path, pending: pending}).finish()
}

// claim locks the file, unless its run is alive or has just finished with it.
func claim(file *os.File) bool {
	var stat unix.Stat_t
	return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil &&
		unix.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink > 0
}

func parsePending(content []byte) ([]line, error) {
	var pending []line
	number := 0
	for text := range bytes.Lines(content) {
		number++
		var entry line
		if err := json.Unmarshal(text, &entry); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if entry.Version != formatVersion {
			return nil, fmt.Errorf("line %d has format %d: clean up with the rdmascope that wrote it", number, entry.Version)
		}
		pending = slices.DeleteFunc(pending, func(old line) bool { return old.ID == entry.ID })
		if entry.Action != nil {
			pending = append(pending, entry)
		}
	}
	return pending, nil
}
