package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"rdmascope/internal/lab/labtest"
	"rdmascope/internal/manual"
)

// runExamples runs the fences that are marked for a place, each in a new folder that links the checkout's sample files.
func runExamples(t *testing.T, place manual.Place, parent string, run func(t *testing.T, script string) labtest.Result) {
	checkout, _ := filepath.Abs("..")
	examples, err := manual.ReadExamples(checkout)
	if err != nil {
		t.Fatal(err)
	}
	for _, example := range examples {
		if example.Place != place {
			continue
		}
		t.Run(example.Name, func(t *testing.T) {
			dir := filepath.Join(parent, example.Name)
			if err := os.Mkdir(dir, 0o755); err != nil {
				t.Fatal(err)
			}
			for _, name := range []string{"internal", "test", "deploy"} {
				if err := os.Symlink(filepath.Join(checkout, name), filepath.Join(dir, name)); err != nil {
					t.Fatal(err)
				}
			}
			if result := run(t, "set -e; sudo() { \"$@\"; }; cd '"+dir+"'\n"+example.Script); result.Status != example.Status {
				t.Errorf("%s\nshould end with status %d: %s", example.Script, example.Status, result)
			}
		})
	}
}

func TestExamplesOnTheHost(t *testing.T) {
	runExamples(t, manual.Host, t.TempDir(), func(t *testing.T, script string) labtest.Result {
		cmd := exec.Command("sh", "-c", script)
		cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(labtest.Binary(t))+":"+os.Getenv("PATH"))
		return finish(t, cmd)
	})
}

func TestExamplesInAGuest(t *testing.T) {
	g := labtest.Guest(t, labtest.Linux612)
	runExamples(t, manual.Guest, g.Dir, func(t *testing.T, script string) labtest.Result { return g.Run(t, script) })
}
