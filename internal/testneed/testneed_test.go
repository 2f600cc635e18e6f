package testneed

import "testing"

// outcome records how a test was ended, and lets it go on.
type outcome struct {
	testing.TB
	ended string
}

func (o *outcome) Skipf(string, ...any)  { o.ended = "skipped" }
func (o *outcome) Fatalf(string, ...any) { o.ended = "failed" }

func TestAMissingProgramFailsOnlyInCI(t *testing.T) {
	for _, c := range []struct{ ci, program, want string }{
		{"", "no-such-program", "skipped"},
		{"true", "no-such-program", "failed"},
		{"true", "sh", ""},
	} {
		t.Setenv("CI", c.ci)
		got := outcome{TB: t}
		Program(&got, c.program)
		if got.ended != c.want {
			t.Errorf("CI=%q, %s: got %q, want %q", c.ci, c.program, got.ended, c.want)
		}
	}
}
