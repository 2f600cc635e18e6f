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
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/text"
)

const (
	// maxJournalSize is some 400,000 changes; a long run of every check makes a few thousand.
	maxJournalSize = 64 << 20
	// replayWait is how long Recover waits for another command that is replaying the same journal.
	replayWait = 10 * time.Second
)

var errBeingReplayed = errors.New("another rdmascope is reversing these changes: try again when it has ended")

// Recovery is what became of the journals in a folder.
type Recovery struct {
	// Done lists the actions that were performed, and Left those that the caller may not perform.
	Done, Left []Action
	// Running lists the runs that have changes in force, and were left alone because they have not ended.
	Running []Run
}

// Run is a run that has not ended.
type Run struct {
	// PID counts in the run's own PID namespace.
	PID     int      `json:"pid"`
	Pending []Action `json:"pending"`
}

// Recover reverses all that ended runs left in dir, and returns what it did. It runs their scripts, so a command that
// only looks at the host must call RecoverTracing instead.
func Recover(dir string) (done []Action, err error) {
	recovery, err := Cleanup(dir)
	return recovery.Done, err
}

// Cleanup is Recover with a full account.
func Cleanup(dir string) (Recovery, error) {
	r := replay{chosen: everything, wait: replayWait}
	err := r.folder(dir)
	return r.Recovery, err
}

// RecoverTracing removes the trace instances and probes that ended runs left in dir, and nothing else. It tells the
// user, through warn, what it removed and what is left for "rdmascope cleanup".
func RecoverTracing(dir string, warn func(message string)) {
	r := replay{chosen: Action.isTracing}
	err := r.folder(dir)
	for _, action := range r.Done {
		warn("undid the tracing of a run that was killed: " + action.String())
	}
	if len(r.Left) > 0 {
		warn(fmt.Sprintf(`a run that was killed left %s on this host, which this command does not undo: run "rdmascope cleanup"`,
			text.Count(len(r.Left), "change")))
	}
	if err != nil {
		warn(fmt.Sprintf(`could not undo the tracing of a run that was killed: %v: run "rdmascope cleanup"`, err))
	}
}

// replay performs the chosen actions of ended runs.
type replay struct {
	chosen func(Action) bool
	// wait is how long to wait for another replay of the same journal. With 0, such a journal is passed over.
	wait time.Duration
	Recovery
}

func (r *replay) folder(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), journalSuffix) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if failure := r.file(path); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", path, failure))
		}
	}
	return err
}

func (r *replay) file(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|unix.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := lockForReplay(file, r.wait); errors.Is(err, errBeingReplayed) && r.wait == 0 {
		return nil
	} else if err != nil {
		return err
	}
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil && !r.endedWhileLocked(file) {
		return nil
	}
	if isUnlinked(file) {
		return nil // it was finished after we opened it
	}
	content, err := readJournal(file)
	if err != nil {
		return err
	}
	if err := file.Truncate(content.size); err != nil {
		return err
	}
	done, left, err := (&Journal{file: file, path: path, pending: content.pending}).finish(r.chosen)
	r.Done, r.Left = append(r.Done, done...), append(r.Left, left...)
	return err
}

// endedWhileLocked reports whether the run of a locked journal is over. If it is not, the run is added to Running.
func (r *replay) endedWhileLocked(file *os.File) bool {
	content, _ := readJournal(file) // a running newer version's journal is not our business
	if hasEnded(file.Name(), content.owner) {
		return true
	}
	run := Run{PID: pidInName(file.Name())}
	for _, c := range slices.Backward(content.pending) {
		run.Pending = append(run.Pending, c.action)
	}
	if len(run.Pending) > 0 {
		r.Running = append(r.Running, run)
	}
	return false
}

func lockForReplay(file *os.File, wait time.Duration) error {
	for deadline := time.Now().Add(wait); ; time.Sleep(20 * time.Millisecond) {
		err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
		if !errors.Is(err, unix.EAGAIN) {
			return err
		}
		if !time.Now().Before(deadline) {
			return errBeingReplayed
		}
	}
}

// journalContent is a journal as read from its file.
type journalContent struct {
	// owner is nil if the journal does not name one.
	owner   *owner
	pending []*change
	// size leaves out a last line that was cut short, whose change was never made.
	size int64
}

func readJournal(file *os.File) (journalContent, error) {
	data, err := io.ReadAll(io.NewSectionReader(file, 0, maxJournalSize+1))
	if err != nil {
		return journalContent{}, err
	}
	if len(data) > maxJournalSize {
		return journalContent{}, fmt.Errorf("it is larger than the limit of %d MiB for a journal", maxJournalSize>>20)
	}
	return parseJournal(data)
}

func parseJournal(data []byte) (journalContent, error) {
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	content := journalContent{size: int64(len(data))}
	var recorded []*change
	pending := map[int]*change{}
	number := 0
	for raw := range bytes.Lines(data) {
		number++
		var entry line
		if err := json.Unmarshal(raw, &entry); err != nil {
			return journalContent{}, fmt.Errorf("line %d: %w", number, err)
		}
		if entry.Version != formatVersion {
			return journalContent{}, fmt.Errorf("line %d has format %d: clean up with the rdmascope that wrote it", number, entry.Version)
		}
		if entry.Owner != nil {
			content.owner = entry.Owner
		}
		delete(pending, entry.ID)
		if entry.Action != nil {
			pending[entry.ID] = &change{id: entry.ID, action: *entry.Action}
			recorded = append(recorded, pending[entry.ID])
		}
	}
	content.pending = slices.DeleteFunc(recorded, func(c *change) bool { return pending[c.id] != c })
	return content, nil
}
