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
	"time"

	"golang.org/x/sys/unix"
)

// DefaultDir is emptied by a reboot, which also ends every change that a journal can hold.
const DefaultDir = "/run/rdmascope"

const (
	formatVersion = 1
	journalSuffix = ".undo"
)

// ErrClosed is what Record returns after Close: the change must not be made, since nothing would reverse it.
var ErrClosed = errors.New("the undo journal is closed")

// line either records an action or, without one, strikes out the action with the same id. Ids count from 1, so a
// reader that does not know Owner passes over the line that has it.
type line struct {
	Version int     `json:"version"`
	ID      int     `json:"id"`
	Action  *Action `json:"action,omitempty"`
	Owner   *owner  `json:"owner,omitempty"`
}

// change is one that has not been reversed yet.
type change struct {
	id     int
	action Action
	// attempt is set while the action is being performed.
	attempt *attempt
}

// attempt is an action in progress. err is valid once done is closed.
type attempt struct {
	deadline time.Time
	done     chan struct{}
	err      error
}

// Journal is the record of one run. It is safe for concurrent use.
type Journal struct {
	// mu is never held while an action is performed, because an action can block in the kernel forever.
	mu      sync.Mutex
	file    *os.File
	path    string
	lastID  int
	pending []*change
	closing bool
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
	j := &Journal{file: file, path: draft + journalSuffix}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	if err == nil {
		err = j.append(line{Owner: self()})
	}
	if err == nil {
		err = os.Rename(draft, j.path)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the undo journal: %w", err), file.Close(), os.Remove(draft))
	}
	return j, nil
}

// InMemory starts a journal that ends with the process, for a user who can change nothing that outlasts it.
func InMemory() *Journal { return &Journal{} }

// Record notes how to reverse a change that is about to be made. revert reverses it early; once that has worked,
// calling it again does nothing.
func (j *Journal) Record(action Action) (revert func() error, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closing {
		return nil, ErrClosed
	}
	j.lastID++
	c := &change{id: j.lastID, action: action}
	if err := j.append(line{ID: c.id, Action: &action}); err != nil {
		return nil, err
	}
	j.pending = append(j.pending, c)
	return func() error { return j.revert(c) }, nil
}

func (j *Journal) append(entry line) error {
	if j.file == nil {
		return nil
	}
	entry.Version = formatVersion
	if err := json.NewEncoder(j.file).Encode(entry); err != nil {
		return fmt.Errorf("write the undo journal: %w", err)
	}
	return nil
}

// revert gives up on an action that outlasts its time limit, so that one stuck action does not hold up the others.
func (j *Journal) revert(c *change) error {
	a := j.begin(c)
	if a == nil {
		return nil
	}
	select {
	case <-a.done:
	case <-time.After(time.Until(a.deadline)):
		return fmt.Errorf("%s: it did not finish within %s, and may be stuck in the kernel", c.action, c.action.timeLimit())
	}
	if a.err != nil {
		return fmt.Errorf("%s: %w", c.action, a.err)
	}
	return nil
}

// begin starts the change's action, unless that is in progress. It returns nil if the change has been reversed.
func (j *Journal) begin(c *change) *attempt {
	j.mu.Lock()
	defer j.mu.Unlock()
	if c.attempt != nil || !slices.Contains(j.pending, c) {
		return c.attempt
	}
	a := &attempt{deadline: time.Now().Add(c.action.timeLimit()), done: make(chan struct{})}
	c.attempt = a
	go func() {
		defer close(a.done)
		a.err = c.action.perform()
		j.mu.Lock()
		defer j.mu.Unlock()
		c.attempt = nil
		if a.err == nil {
			j.pending = slices.DeleteFunc(j.pending, func(other *change) bool { return other == c })
			a.err = j.append(line{ID: c.id})
		}
	}()
	return a
}

// Close reverses what is left, newest first. What cannot be reversed stays in the file for Recover, which can take it
// at once, even if this process is unable to exit. Closing twice is harmless.
func (j *Journal) Close() error {
	_, _, err := j.finish(everything)
	return err
}

func everything(Action) bool { return true }

// finish reverses the chosen changes, and closes the file. It returns the actions performed, and those not chosen.
func (j *Journal) finish(chosen func(Action) bool) (done, left []Action, err error) {
	j.mu.Lock()
	j.closing = true
	pending := slices.Clone(j.pending)
	j.mu.Unlock()
	for _, c := range slices.Backward(pending) {
		if !chosen(c.action) {
			left = append(left, c.action)
		} else if failure := j.revert(c); failure != nil {
			err = errors.Join(err, failure)
		} else {
			done = append(done, c.action)
		}
	}
	return done, left, errors.Join(err, j.closeFile())
}

func (j *Journal) closeFile() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	file := j.file
	if file == nil {
		return nil
	}
	var err error
	if len(j.pending) == 0 {
		err = os.Remove(j.path)
	}
	// What is left belongs to Recover from here on.
	j.file, j.pending = nil, nil
	// Closing alone would leave the lock to a child that has not reached its exec.
	return errors.Join(err, unix.Flock(int(file.Fd()), unix.LOCK_UN), file.Close())
}
