package pseudofs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"rdmascope/internal/property"
	"rdmascope/internal/text"
)

func TestNumbersAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	for text, ok := range map[string]bool{"42\n": true, "42": true, "42\r\n": true, "\ufeff42\n\n": true, "0x2a\n": true, "042\n\x00\x00": true, "": false, "N/A (no PMA)\n": false} {
		if err := os.WriteFile(filepath.Join(dir, "n"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if n, err := At(dir).Uint("n"); ok != (err == nil) || ok && n != 42 {
			t.Errorf("%q gives %d, %v", text, n, err)
		}
	}
}

func TestASavedCopyCannotLeadElsewhereOrHang(t *testing.T) {
	dir := t.TempDir()
	root, err := os.OpenRoot(dir)
	if err = cmp.Or(err, os.Symlink("/proc/version", dir+"/out"), os.Symlink("loop", dir+"/loop"), unix.Mkfifo(dir+"/pipe", 0o600)); err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	for _, name := range []string{"out", "loop", "pipe"} {
		if text, err := Within(root).Text(name); err == nil {
			t.Errorf("%s gives %q", name, text)
		}
	}
	if got := Within(root).Glob("*p*"); !slices.Equal(got, []string{"loop", "pipe"}) {
		t.Errorf("glob: %v", got)
	}
}

func TestNaturalOrderIsThatOfTheNumbers(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		a, b := rapid.IntRange(0, 2000).Draw(t, "a"), rapid.IntRange(0, 2000).Draw(t, "b")
		if got := text.CompareNatural("mlx5_"+strconv.Itoa(a)+"x", "mlx5_"+strconv.Itoa(b)+"x"); got != cmp.Compare(a, b) {
			t.Fatalf("got %d", got)
		}
	})
}
