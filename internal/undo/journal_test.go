package undo

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
)

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func knob(t *testing.T) (path string, read func() string) {
	path = filepath.Join(t.TempDir(), "knob")
	check(t, os.WriteFile(path, []byte("original"), 0o600))
	return path, func() string {
		content, err := os.ReadFile(path)
		check(t, err)
		return string(content)
	}
}

func TestEveryEndingRestoresTheFirstValue(t *testing.T) {
	dir := t.TempDir()
	path, read := knob(t)
	property.Check(t, func(t *rapid.T) {
		journal, err := Open(dir)
		check(t, err)
		for i, early := range rapid.SliceOfN(rapid.Bool(), 1, 6).Draw(t, "reverted early") {
			revert, err := journal.Set(path, strconv.Itoa(i))
			check(t, err)
			if early {
				check(t, revert())
				check(t, revert())
			}
		}
		if rapid.Bool().Draw(t, "killed") {
			_, err = journal.file.WriteString(`{"version":1,"id":99,"act`)
			check(t, err)
			check(t, journal.file.Close())
			_, err = Recover(dir)
			check(t, err)
		} else {
			check(t, journal.Close())
		}
		if left, _ := os.ReadDir(dir); read() != "original" || len(left) > 0 {
			t.Fatalf("knob is %q, files left: %v", read(), left)
		}
	})
}

func TestRecoverLeavesALiveRunAlone(t *testing.T) {
	dir := t.TempDir()
	path, read := knob(t)
	journal, err := Open(dir)
	check(t, err)
	defer journal.Close()
	_, err = journal.Set(path, "changed")
	check(t, err)
	if done, err := Recover(dir); err != nil || len(done) > 0 || read() != "changed" {
		t.Errorf("Recover did %v, %v; knob is %q", done, err, read())
	}
}

func TestWhatFailsIsKeptForLater(t *testing.T) {
	dir, full := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(full, "file"), nil, 0o600))
	journal, err := Open(dir)
	check(t, err)
	_, err = journal.Record(RemoveDir(full))
	check(t, err)
	if err := journal.Close(); err == nil || !strings.Contains(err.Error(), full) {
		t.Fatalf("Close: %v, want an error that names the folder", err)
	}
	check(t, os.Remove(filepath.Join(full, "file")))
	if done, err := Recover(dir); err != nil || len(done) != 1 {
		t.Errorf("Recover did %v, %v", done, err)
	}
}

func TestKillMarkedSparesOthers(t *testing.T) {
	marker := "RDMASCOPE_RUN=" + rand.Text()
	start := func(variable string) (*exec.Cmd, func() error) {
		cmd := exec.Command("sh", "-c", "echo; read line; exit 0")
		cmd.Env = []string{variable}
		input, err := cmd.StdinPipe()
		check(t, err)
		output, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		_, err = output.Read(make([]byte, 1))
		check(t, err)
		return cmd, input.Close
	}
	marked, _ := start(marker)
	other, release := start(marker + "x")
	check(t, KillMarked(marker).perform())
	if marked.Wait() == nil {
		t.Error("the marked process survived")
	}
	check(t, release())
	check(t, other.Wait())
}

func TestNewerJournalIsRefused(t *testing.T) {
	if _, err := parseJournal([]byte(`{"version":2,"id":1}` + "\n")); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func FuzzParseJournal(f *testing.F) {
	f.Add([]byte(`{"version":1,"id":1,"action":{"kind":"unmount","path":"/x"}}` + "\n" + `{"version":1,"id":1}` + "\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		content, _ := parseJournal(data)
		seen := map[int]bool{}
		for _, c := range content.pending {
			if seen[c.id] {
				t.Fatalf("change %d is pending twice", c.id)
			}
			seen[c.id] = true
		}
	})
}
