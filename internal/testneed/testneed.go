// Package testneed gives tests the outside programs that they need. A missing one skips a test on a developer's machine,
// and fails it in CI, where a skip would go unnoticed.
package testneed

import (
	"os"
	"os/exec"
	"testing"
)

// Program gives the path of a program that scripts/packages installs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Missing ends a test that lacks something that scripts/packages installs.
func Missing(t testing.TB, what string) {
	t.Helper()
	stop := t.Skipf
	if os.Getenv("CI") != "" {
		stop = t.Fatalf
	}
	stop(`needs %s: "make test-packages" installs it`, what)
}
