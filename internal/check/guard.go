package check

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/check/watch"
	"rdmascope/internal/linux/proc"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
	"rdmascope/internal/undo"
)

// silenceAllowed is how long a check may go without a sign of life, beyond the wait that it announced.
const silenceAllowed = 30 * time.Second

// announce is a sign of life, before something that may take as long as wait.
func (t *trial) announce(wait time.Duration) { t.waits <- wait }

// beat announces a wait that --deadline bounds.
func (t *trial) beat() { t.announce(t.Deadline) }

// supervise runs a check, and gives up on one that a broken kernel never lets go of. An oops in one of our own threads
// looks the same.
func (t *trial) supervise(c Check) Result {
	stuck := &trial{runner: t.runner, Result: t.Result, dir: t.dir, log: watch.FollowLog()}
	defer stuck.log.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		t.conclude(t.exclusively(func() error { return t.watched(c) }))
	}()
	for wait := time.Duration(0); ; {
		select {
		case <-done:
			return t.Result
		case wait = <-t.waits:
		case <-time.After(wait + silenceAllowed):
			t.stuck = true
			stuck.failf("every call into the kernel returns", "one has not for %s%s", text.Duration(wait+silenceAllowed), blockedTasks())
			stuck.judgeLog()
			stuck.conclude(nil)
			return stuck.Result
		}
	}
}

func blockedTasks() (text string) {
	threads, _ := proc.New("/proc").Blocked(func() {}) // what cannot be read is left out
	for _, thread := range threads {
		text += fmt.Sprintf("\n%s (%d) is blocked in %s", thread.Comm, thread.TID, strings.Join(thread.Stack, " < "))
	}
	return text
}

// exclusively takes turns with other runs, because counters and fault injection are the whole host's. It reverses the
// changes of killed runs first, and our own afterwards.
func (t *trial) exclusively(run func() error) (err error) {
	t.journal = undo.InMemory()
	if os.Geteuid() == 0 {
		if t.journal, err = undo.Open(undo.DefaultDir); err != nil {
			return err
		}
		lock, err := t.awaitTurn()
		if err != nil {
			return errors.Join(err, t.journal.Close())
		}
		defer lock.Close()
		t.beat()
		done, err := undo.Recover(undo.DefaultDir)
		for _, action := range done {
			fmt.Fprintf(t.progress, "check: after a run that was killed: %s\n", text.Printable(action.String()))
		}
		if err != nil {
			t.warnf("a killed run's change could not be reversed: %v", err)
		}
	}
	began := time.Now()
	err = run()
	t.beat()
	if failure := t.journal.Close(); failure != nil {
		t.failf("every change to the host can be reversed", "%v; try \"rdmascope cleanup\"", failure)
	}
	t.Seconds = time.Since(began).Seconds()
	return err
}

func (t *trial) awaitTurn() (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(undo.DefaultDir, "check.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		return lock, nil
	}
	fmt.Fprintf(t.progress, "check: %s waits for a check of another run\n", t.Name)
	locked := make(chan error, 1)
	go func(fd int) { locked <- unix.Flock(fd, unix.LOCK_EX) }(int(lock.Fd()))
	for {
		select {
		case err := <-locked:
			return lock, err
		case <-t.ctx.Done():
			return nil, t.ctx.Err() // the run is about to end, and the lock with it
		case <-time.After(time.Second):
			t.beat()
		}
	}
}

// watched runs a check between two looks at the kernel's log and objects.
func (t *trial) watched(c Check) (err error) {
	if t.ports, err = findPorts(t.Device); err != nil {
		return err
	}
	if t.InLab && t.Round > 1 {
		// So that a WARN_ONCE does not make a steady failure look flaky.
		_ = os.WriteFile("/sys/kernel/debug/clear_warn_once", []byte("1"), 0o200) // absent without debugfs
	}
	t.announce(0)
	t.log = watch.FollowLog()
	defer t.log.Close()
	t.leaks.begin(t.Name, t.Round)
	devices := deviceNames(t.ports)
	t.unowned, t.blind = watch.ListUnowned(t.ctx, devices)

	t.beat()
	err = c.run(t)

	t.announce(0)
	var ours, others []string
	if t.blind == nil && t.ctx.Err() == nil && !t.stuck {
		ours, others, t.blind = watch.LeftBehind(t.ctx, devices, t.unowned)
	}
	t.judgeLog()
	if t.blind != nil {
		t.warnf("RDMA objects were not watched: %v", t.blind)
	} else if len(ours) > 0 {
		t.failf("no RDMA object is left behind", "%s", listSome(ours))
		t.save(string(t.Name)+".objects.txt", lines(ours))
	}
	if len(others) > 0 {
		t.warnf("kernel consumers hold new objects: %s", listSome(others))
	}
	return err
}

// judgeLog puts the kernel's reports first, as they explain what else went wrong.
func (t *trial) judgeLog() {
	t.log.Poll()
	var reports []Problem
	for _, trouble := range watch.Troubles(t.log.Records) {
		if problem := (Problem{Expected: "the kernel logs no WARNING, BUG, oops or other report", Seen: trouble.Text}); len(reports) < 3 && !slices.Contains(reports, problem) {
			reports = append(reports, problem)
		}
	}
	t.Problems = append(reports, t.Problems...)
	if t.log.Incomplete {
		t.failf("the kernel log can be followed", "it overflowed, so a report may be lost: raise log_buf_len, or quieten what fills it")
	}
	if len(t.Problems) > 0 && len(t.log.Records) > 0 {
		t.save(string(t.Name)+".kernel.log", logText(t.log.Records))
	}
}

func logText(records []snapshot.LogRecord) (text []byte) {
	for _, record := range records {
		text = fmt.Appendln(text, record)
	}
	return text
}

func lines(items []string) []byte { return []byte(strings.Join(append(slices.Clone(items), ""), "\n")) }

func listSome(items []string) string {
	const most = 5
	return text.Some(items, "; ", most)
}
