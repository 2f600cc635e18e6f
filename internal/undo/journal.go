// Package undo keeps a journal of the changes made to the host, so that they are reversed even after SIGKILL.
//
// A run owns one file of JSON lines and holds a lock on it. A file that nobody has locked belongs to a dead run.
package undo

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// DefaultDir is emptied by a reboot, which also ends every change that a journal can hold.
const DefaultDir = "/run/rdmascope"

const (
	formatVersion = 1
	journalSuffix = ".undo"
)

// line either records an action or, without one, strikes out the action with the same id.
type line struct {
	Version int     `json:"version"`
	ID      int     `json:"id"`
	Action  *Action `json:"action,omitempty"`
}

// Journal is the record of one run. It is safe for concurrent use.
type Journal struct {
	mu      sync.Mutex
	file    *os.File
	path    string
	lastID  int
	pending []line
}

// Open starts a journal in dir.
func Open(dir string) (*Journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("start the undo journal: %w", err)
	}
	// It gets its real name only once locked, or another run could take it for a dead one's.
	draft := filepath.Join(dir, fmt.Sprintf("%d-%s", os.Getpid(), rand.Text()[:8]))
	file, err := os.OpenFile(draft, os.O_CREATE|os.O_EXCL|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("start the undo journal: %w", err)
	}
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX); err == nil {
		err = os.Rename(draft, draft+journalSuffix)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the undo journal: %w", err), file.Close(), os.Remove(draft))
	}
	return &Journal{file: file, path: draft + journalSuffix}, nil
}

// InMemory starts a journal that ends with the process, for a user who can change nothing that outlasts it.
func InMemory() *Journal { return &Journal{} }

// Record notes how to reverse a change that is about to be made. revert reverses it early; once that has worked,
// calling it again does nothing.
func (j *Journal) Record(action Action) (revert func() error, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lastID++
	entry := line{Version: formatVersion, ID: j.lastID, Action: &action}
	if err := j.append(entry); err != nil {
		return nil, err
	}
	j.pending = append(j.pending, entry)
	return func() error {
		j.mu.Lock()
		defer j.mu.Unlock()
		return j.revert(entry.ID)
	}, nil
}

func (j *Journal) append(entry line) error {
	if j.file == nil {
		return nil
	}
	if err := json.NewEncoder(j.file).Encode(entry); err != nil {
		return fmt.Errorf("write the undo journal: %w", err)
	}
	return nil
}

func (j *Journal) revert(id int) error {
	i := slices.IndexFunc(j.pending, func(entry line) bool { return entry.ID == id })
	if i < 0 {
		return nil
	}
	if action := j.pending[i].Action; action != nil {
		if err := action.perform(); err != nil {
			return fmt.Errorf("%s: %w", action, err)
		}
	}
	j.pending = slices.Delete(j.pending, i, i+1)
	return j.append(line{Version: formatVersion, ID: id})
}

// Close reverses what is left, newest first. What cannot be reversed stays in the file for Recover.
func (j *Journal) Close() error {
	_, err := j.finish()
	return err
}

func (j *Journal) finish() (done []Action, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, entry := range slices.Backward(slices.Clone(j.pending)) {
		if failure := j.revert(entry.ID); failure != nil {
			err = errors.Join(err, failure)
		} else {
			done = append(done, *entry.Action)
		}
	}
	if j.file == nil {
		return done, err
	}
	if err == nil {
		err = os.Remove(j.path)
	}
	return done, errors.Join(err, j.file.Close())
}
