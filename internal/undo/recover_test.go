package undo

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/child"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func record(t *testing.T, journal *Journal, actions ...Action) {
	t.Helper()
	for _, action := range actions {
		_, err := journal.Record(action)
		check(t, err)
	}
}

func TestLookingUndoesOnlyTracing(t *testing.T) {
	dir, host := t.TempDir(), t.TempDir()
	path, read := knob(t)
	instance, cgroup, probes := host+"/instances/rdmascope-1-a", host+"/cgroup/rdmascope-1", host+"/kprobe_events"
	check(t, errors.Join(os.MkdirAll(instance, 0o755), os.MkdirAll(cgroup, 0o755), os.WriteFile(probes, []byte("p:ours/a f\n"), 0o600)))
	journal, err := Open(dir)
	check(t, err)
	_, err = journal.Set(path, "changed")
	check(t, err)
	record(t, journal, RemoveProbes(probes, "ours"), RemoveDir(instance), RemoveDir(cgroup), RunCommand(host, "touch healed"))
	check(t, journal.file.Close())

	for _, removals := range []int{2, 0} {
		var said []string
		RecoverTracing(dir, func(message string) { said = append(said, message) })
		if len(said) != removals+1 || !strings.Contains(said[removals], "3 changes") || !strings.Contains(said[removals], "rdmascope cleanup") {
			t.Errorf("it said %q", said)
		}
	}
	if listing, _ := os.ReadFile(probes); exists(instance) || !strings.HasSuffix(string(listing), "-:ours/a\n") {
		t.Errorf("the tracing is still there: %q", listing)
	}
	if exists(host+"/healed") || !exists(cgroup) || read() != "changed" {
		t.Fatal("more than tracing was undone")
	}
	if done, err := Recover(dir); err != nil || len(done) != 3 || !exists(host+"/healed") || exists(cgroup) || read() != "original" {
		t.Errorf("Recover did %v, %v", done, err)
	}
	RecoverTracing(dir, func(message string) { t.Errorf("with nothing left, it said %q", message) })
}

// endedProcess returns a process that has exited, and has been waited for unless it is to stay a zombie.
func endedProcess(t *testing.T, zombie bool) *owner {
	cmd := exec.Command("true")
	check(t, cmd.Start())
	check(t, unix.Waitid(unix.P_PID, cmd.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil))
	process, err := readProcess(cmd.Process.Pid)
	check(t, err)
	if zombie {
		t.Cleanup(func() { check(t, cmd.Wait()) })
	} else {
		check(t, cmd.Wait())
	}
	return &owner{PID: cmd.Process.Pid, Started: process.started, Namespaces: self().Namespaces}
}

func TestALockedJournalIsReplayedOnlyIfItsRunHasEnded(t *testing.T) {
	reused, foreign := self(), endedProcess(t, false)
	reused.Started--
	foreign.Namespaces = "pid:[1]"
	for name, c := range map[string]struct {
		owner *owner
		ended bool
	}{
		"gone":              {endedProcess(t, false), true},
		"exiting":           {endedProcess(t, true), true},
		"its PID is reused": {reused, true},
		"running":           {self(), false},
		"another namespace": {foreign, false},
	} {
		dir := t.TempDir()
		path, read := knob(t)
		journal, err := Open(dir)
		check(t, err)
		check(t, journal.append(line{Owner: c.owner}))
		_, err = journal.Set(path, "changed")
		check(t, err)
		recovery, err := Cleanup(dir)
		if err != nil || (read() == "original") != c.ended || exists(journal.path) == c.ended || (len(recovery.Running) == 0) != c.ended {
			t.Errorf("%s: got %+v, %v; the knob is %q", name, recovery, err, read())
		}
		check(t, journal.file.Close())
	}
}

func TestAProcessThatCannotExitIsRecognised(t *testing.T) {
	const format = "7 (a) b) %s 1 7 7 0 -1 %d 0 0 0 0 0 0 0 0 20 0 3 0 555 0 0 0 0 0 0 0 0 %d 0 0"
	for stat, exiting := range map[string]bool{
		fmt.Sprintf(format, "D", 0x400000, 0):     false,
		fmt.Sprintf(format, "S", 0x400000, 1<<14): false,
		fmt.Sprintf(format, "D", 0x400000, 1<<8):  true,
		fmt.Sprintf(format, "D", 0x400004, 0):     true,
		fmt.Sprintf(format, "Z", 0x400000, 0):     true,
	} {
		if got, err := parseStat(stat); err != nil || got.exiting != exiting || got.started != 555 || got.threads != 3 {
			t.Errorf("%s: got %+v, %v", stat, got, err)
		}
	}
}

// Opening a pipe that nobody reads blocks, as a write to a stuck kernel's setting would.
func TestAStuckActionDoesNotHoldUpTheOthers(t *testing.T) {
	dir, pipe := t.TempDir(), filepath.Join(t.TempDir(), "pipe")
	check(t, unix.Mkfifo(pipe, 0o600))
	path, read := knob(t)
	journal, err := Open(dir)
	check(t, err)
	_, err = journal.Set(path, "changed")
	check(t, err)
	record(t, journal, WriteFile(pipe, "x"))
	stuck := journal.begin(journal.pending[1])
	stuck.deadline = time.Now()

	if err := journal.Close(); err == nil || !strings.Contains(err.Error(), pipe) || read() != "original" {
		t.Errorf("Close: %v; the knob is %q", err, read())
	}
	if _, err := journal.Set(path, "too late"); !errors.Is(err, ErrClosed) || read() != "original" {
		t.Errorf("Set after Close: %v; the knob is %q", err, read())
	}
	check(t, journal.Close())
	reader, err := os.OpenFile(pipe, os.O_RDWR, 0)
	check(t, err)
	defer reader.Close()
	<-stuck.done
	if done, err := Recover(dir); err != nil || len(done) != 1 {
		t.Errorf("Recover did %v, %v", done, err)
	}
}

func TestTwoCleanupsRunAScriptOnce(t *testing.T) {
	dir, host := t.TempDir(), t.TempDir()
	journal, err := Open(dir)
	check(t, err)
	defer journal.file.Close()
	check(t, journal.append(line{Owner: endedProcess(t, false)}))
	record(t, journal, RunCommand(host, "echo ran >>log; sleep 0.1"))
	results := make(chan error)
	for range 2 {
		go func() {
			_, err := Recover(dir)
			results <- err
		}()
	}
	check(t, errors.Join(<-results, <-results))
	if log, _ := os.ReadFile(host + "/log"); string(log) != "ran\n" {
		t.Errorf("the log holds %q", log)
	}
}

func TestAFailedScriptIsReportedWithItsOutput(t *testing.T) {
	err := RunCommand(t.TempDir(), "echo no such port >&2; exit 3").perform()
	if exit, ok := errors.AsType[*child.ExitError](err); !ok || exit.Status != 3 || !strings.Contains(err.Error(), "no such port") {
		t.Errorf("got %v", err)
	}
}

func TestAJournalOfTheFirstReleaseOpens(t *testing.T) {
	data, err := os.ReadFile("testdata/format1.undo")
	check(t, err)
	content, err := parseJournal(data)
	check(t, err)
	var got []string
	for _, c := range content.pending {
		got = append(got, fmt.Sprint(c.action.isTracing(), " ", c.action))
	}
	want := []string{
		`false set /sys/kernel/debug/failslab/probability back to "0"`,
		"true remove the kprobe events of group rdmascope_41_5f3a9c10",
		"true remove /sys/kernel/tracing/instances/rdmascope-41-5f3a9c10",
		"false remove /sys/fs/cgroup/rdmascope-41",
		"false unmount /run/rdmascope/nfs",
		"false end the workload marked RDMASCOPE_WORKLOAD=ABCDEF",
		"false bring back rxe0",
		"false run ./heal.sh",
	}
	if !slices.Equal(got, want) || content.pending[6].action.Plan.Netdev != "lab0" {
		t.Errorf("got %q", got)
	}
}
