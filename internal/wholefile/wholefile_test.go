package wholefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writes(text string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, result)
	}
}

func TestOnlyAWholeFileReplacesTheOld(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := errors.Join(Write(file, 0o644, writes("old", nil)), os.Symlink("file", link), Probe(link)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		result error
		want   string
	}{{io.ErrShortWrite, "old"}, {nil, "new"}} {
		err := Write(link, 0o600, writes("new", c.result))
		content, _ := os.ReadFile(file)
		if left, _ := os.ReadDir(dir); !errors.Is(err, c.result) || string(content) != c.want || len(left) != 2 {
			t.Errorf("after %v: %v; the file holds %q, and the folder %v", c.result, err, content, left)
		}
	}
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestDevicesAreWrittenDirectlyAndWrongPathsNamed(t *testing.T) {
	dir := t.TempDir()
	if err := Write(os.DevNull, 0o600, writes("x", nil)); err != nil {
		t.Error(err)
	}
	for path, want := range map[string]string{dir: "is a folder", dir + "/absent/x": "cannot write " + dir + "/absent/x: no such file"} {
		if err := Probe(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
