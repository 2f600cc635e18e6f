package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"rdmascope/internal/lab/labtest"
)

// holder is a running testdata/holder.c.
type holder struct {
	pid string
	// printed is what it said before it was ready.
	printed []string
	stop    func()
}

// buildHolder puts testdata/holder.c, compiled, into a guest's folder.
func buildHolder(t testing.TB, g *labtest.Machine) {
	t.Helper()
	binary := filepath.Join(g.Dir, "holder")
	if _, err := os.Stat(binary); err != nil {
		if out, err := exec.Command("gcc", "-O1", "-o", binary, "testdata/holder.c", "-libverbs", "-lrdmacm", "-lpthread").CombinedOutput(); err != nil {
			t.Fatalf("build the holder: %v\n%s", err, out)
		}
	}
}

// startHolder runs "holder ARGS" in a guest, with the shell words of prefix before it, until the test ends.
func startHolder(t testing.TB, g *labtest.Machine, prefix, args string) holder {
	t.Helper()
	buildHolder(t, g)
	words := strings.Fields(g.MustRun(t, fmt.Sprintf(`
		out=$(mktemp); (%s exec ./holder %s) >$out 2>&1 </dev/null & pid=$!
		until grep -q ready $out; do kill -0 $pid || { cat $out >&2; exit 1; }; sleep 0.1; done
		echo $pid; cat $out; rm $out`, prefix, args)))
	h := holder{pid: words[0], printed: words[1 : len(words)-1]}
	// The main thread is a zombie before the others have ended, and only the last to end releases the objects.
	h.stop = sync.OnceFunc(func() {
		g.Run(t, fmt.Sprintf(`kill %s; while cat /proc/%[1]s/task/*/status 2>/dev/null | grep -q '^State:.[^Z]'; do sleep 0.1; done`, h.pid))
	})
	t.Cleanup(h.stop)
	return h
}

// runEach runs many commands in one visit to the guest, and returns what each printed.
func runEach(t testing.TB, g *labtest.Machine, commands ...string) []string {
	t.Helper()
	const separator = "-- next --\n"
	return strings.Split(g.MustRun(t, strings.Join(commands, "\nprintf -- '"+separator+"'\n")), separator)
}

func decodeAs[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.300q", err, text)
	}
	return value
}

// wantLines fails unless, for each of wanted, text has a line that holds it once runs of spaces are made one.
func wantLines(t testing.TB, text string, wanted ...string) {
	t.Helper()
	var squeezed strings.Builder
	for line := range strings.Lines(text) {
		squeezed.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	for _, want := range wanted {
		if !strings.Contains(squeezed.String(), want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
