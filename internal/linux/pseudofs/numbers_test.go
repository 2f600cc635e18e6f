package pseudofs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachUintAgreesWithUint(t *testing.T) {
	top := t.TempDir()
	files := map[string]string{"plain": "7\n", "hex": "0x10\n", "edited": "\ufeff8\r\n", "words": "N/A (no PMA)\n", "empty": "", "long": strings.Repeat("0", 40) + "9\n"}
	names := []string{"absent", "link", "escape", "folder"}
	err := errors.Join(os.Symlink("plain", top+"/link"), os.Symlink("/proc/sys/kernel/pid_max", top+"/escape"), os.Mkdir(top+"/folder", 0o755))
	for name, text := range files {
		names, err = append(names, name), errors.Join(err, os.WriteFile(filepath.Join(top, name), []byte(text), 0o644))
	}
	root, openErr := os.OpenRoot(top)
	if err = errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	for _, dir := range []Dir{At(top), Within(root), At(top + "/absent")} {
		visited := 0
		dir.EachUint(names, func(name string, value uint64, err error) {
			if visited++; fmt.Sprint(value, err) != fmt.Sprint(dir.Uint(name)) {
				t.Errorf("%s in %s: got %d, %v", name, dir.Path(), value, err)
			}
		})
		if visited != len(names) {
			t.Errorf("%d of %d were visited", visited, len(names))
		}
	}
}
