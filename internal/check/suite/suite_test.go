package suite

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"rdmascope/internal/child"
)

func TestSelect(t *testing.T) {
	for args, want := range map[string]string{
		"":                                     "baseline trace counters protocol faults limits loss failover unplug",
		"nfs-failover trace nfs-failover":      "nfs-failover trace",
		"kmemleak":                             `there is no check "kmemleak"`,
		"trace --nth 0":                        "--nth is at least 1",
		"--fault-in cm_work_handler/connect":   "--fault-in takes",
		"--probability 101":                    "--probability is a percentage",
		"--max-detect -1s":                     "--max-detect must be",
		"trace --baseline testdata/not-a-file": "--baseline takes",
	} {
		flags := pflag.NewFlagSet("check", pflag.ContinueOnError)
		s := New(flags)
		if err := flags.Parse(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		if err := s.Select(flags.Args()); err != nil && !strings.HasPrefix(err.Error(), want) || err == nil && strings.Join(Names(s.Checks), " ") != want {
			t.Errorf("%q: got %v, %v", args, Names(s.Checks), err)
		}
	}
}

func TestNoTwoChecksNameACallAlike(t *testing.T) {
	if err := child.Serve(strings.NewReader(""), io.Discard, agentHandlers()); err != nil {
		t.Error(err)
	}
}
