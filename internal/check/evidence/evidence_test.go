package evidence

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(path, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

func wantFiles(t *testing.T, want map[string]string) {
	t.Helper()
	for path, content := range want {
		if got, err := os.ReadFile(path); err != nil || string(got) != content {
			t.Errorf("%s holds %q, %v; want %q", path, got, err, content)
		}
	}
}

func save(t *testing.T, f *Folder, name, content string) string {
	t.Helper()
	path, err := f.Save(name, []byte(content))
	must(t, err)
	return path
}

func openOut(t *testing.T, dir string) *Folder {
	t.Helper()
	f, err := Open(dir, nil)
	must(t, err)
	t.Cleanup(f.Close)
	return f
}

func TestAReusedFolderLosesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, write("out/env.txt", "kept"), write("out/round-2/trace.txt", "old round"))
	for _, run := range []string{"first", "second", "third"} {
		f := openOut(t, "out")
		save(t, f, "results.json", "draft")
		save(t, f, "results.json", run)
		passed := f.Sub("round-2")
		save(t, passed, "trace.txt", run)
		passed.Discard()
	}
	if path := save(t, openOut(t, "out").Sub("round-2"), "trace.txt", "failed"); path != "out/round-2-2/trace.txt" {
		t.Errorf("the failed round is in %s", path)
	}
	wantFiles(t, map[string]string{
		"out/env.txt": "kept", "out/round-2/trace.txt": "old round", "out/round-2-2/trace.txt": "failed",
		"out/results.json": "third", "out/earlier-1/results.json": "first", "out/earlier-2/results.json": "second",
	})
}

func TestNoLinkIsWrittenThrough(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, write("outside/file", "outside"), write("out/inside/file", "inside"),
		os.Symlink("../outside/file", "out/a"), os.Symlink("inside/file", "out/b"), os.Symlink("../outside/new", "out/c"),
		os.Link("outside/file", "out/d"), unix.Mkfifo("out/e", 0o600),
		os.Symlink("../outside", "out/round-2"), os.Symlink("inside", "out/round-3"), os.Symlink("inside", "out/earlier-1"))
	f := openOut(t, "out")
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		wantFiles(t, map[string]string{save(t, f, name, "new"): "new"})
	}
	save(t, f.Sub("round-2"), "file", "new")
	save(t, f.Sub("round-3"), "file", "new")
	wantFiles(t, map[string]string{"outside/file": "outside", "out/inside/file": "inside"})
	for _, dir := range []string{"outside", "out/inside"} {
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Errorf("%s holds %v", dir, entries)
		}
	}
}

func TestEachRunGetsADefaultFolderThatIsNoLink(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	t.Chdir(t.TempDir())
	first, second := openOut(t, "").Path(), openOut(t, "").Path()
	if first == second || filepath.Dir(first) != defaultParent || filepath.Dir(second) != defaultParent {
		t.Errorf("got %s and %s", first, second)
	}
	must(t, os.Rename(defaultParent, "target"), os.Symlink("target", defaultParent))
	if path := openOut(t, "").Path(); !strings.HasPrefix(path, os.TempDir()) {
		t.Errorf("through a link, got %s", path)
	}
}

func TestAFolderThatHoldsAnInputIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, write("x/env.txt", ""), write("x/round-2/env.txt", ""), os.Symlink("x", "link"),
		os.Mkdir("near", 0o755), os.Symlink("../x/env.txt", "near/env.txt"), os.Mkdir("far", 0o755), os.Symlink("../near/env.txt", "far/env.txt"))
	for _, c := range []struct {
		input, out string
		refused    bool
	}{
		{"x", "x", true}, {"x", "./x/", true}, {"x", "link", true}, {"link", "x", true}, {"x", "x/new/..", true},
		{"near", "x", true}, {"far", "near", true}, {"far", "x", true},
		{"x", "y", false}, {"x", "x/new", false}, {"x/round-2", "x", false}, {"x", "near", false},
	} {
		f, err := Open(c.out, []Input{{"--baseline", c.input + "/env.txt"}})
		if err == nil {
			f.Close()
		}
		if refused := err != nil && strings.Contains(err.Error(), "--baseline reads"); refused != c.refused || !refused && err != nil {
			t.Errorf("--baseline %s --out %s: got %v", c.input, c.out, err)
		}
	}
}

func TestAFolderThatAnotherUserLinkedIsRefused(t *testing.T) {
	link := filepath.Join(t.TempDir(), "out")
	if err := os.Symlink(t.TempDir(), link); err != nil {
		t.Fatal(err)
	}
	own, err := Open(link, nil)
	if err != nil {
		t.Fatalf("the user's own link: %v", err)
	}
	own.Close()
	if os.Lchown(link, 4711, 4711) != nil {
		t.Skip("only root can make a link that belongs to another user")
	}
	if _, err := Open(link+"/", nil); err == nil || !strings.Contains(err.Error(), "another user") {
		t.Errorf("got %v", err)
	}
}
