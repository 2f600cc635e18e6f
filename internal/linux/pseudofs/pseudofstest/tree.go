// Package pseudofstest writes small sysfs and proc trees for tests.
package pseudofstest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Tree writes files into a new folder, and returns it. A content that starts with "-> " makes a link.
func Tree(t testing.TB, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}
