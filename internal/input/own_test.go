package input

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/text"
)

func TestPrintedEventsReadBackTheSame(t *testing.T) {
	for _, pattern := range []string{"scenarios/*", "recordings/*", "layouts/no-prefix.txt", "qps-6.12.dat"} {
		paths, _ := filepath.Glob(eventtest.Path(pattern))
		if len(paths) == 0 {
			t.Fatalf("no %s", pattern)
		}
		for _, path := range paths {
			_, original, err := openAll(path)
			must(t, err)
			evidence, again, err := openAll(onDisk(t, text.PrintableLines(strings.Join(original.events, "\n"))))
			if err != nil || evidence.Warnings != nil || len(again.events) != len(original.events) {
				t.Errorf("%s: %d of %d events, %q, %v", path, len(again.events), len(original.events), evidence.Warnings, err)
			}
			for i := range min(len(original.events), len(again.events)) {
				if again.events[i] != original.events[i] {
					t.Errorf("%s: wrote and read\n%s\n%s", path, original.events[i], again.events[i])
					break
				}
			}
		}
	}
}

func TestOwnLinesAmongOthers(t *testing.T) {
	const attach = "   12.000001 my program-7           cm_id_attach src=192.0.2.2:1 dst=192.0.2.1:2 device=rxe0 cm_id=3"
	evidence, got, err := openAll(onDisk(t, "Hello,\n- we see cm_send_req fail\n> "+strings.Replace(attach, " device", "\n> device", 1)+"\r\n   13.000000  5 events lost\n   14.000000 a-1 cm_send_req src=19\n"))
	want := []string{attach, "   13.000000 -                      lost count=5"}
	if err != nil || !slices.Equal(got.events, want) || evidence.Files[0].Unreadable != 1 || evidence.Lost.Events != 5 {
		t.Errorf("%v: %q, %+v", err, got.events, evidence)
	}
}

func TestAChecksTextIsNotReadBesideItsRecording(t *testing.T) {
	_, original, _ := openAll(eventtest.Path("recordings/mixed-6.12.v6.dat"))
	_, got, err := openAll(files{"trace.dat": sample(t, "recordings/mixed-6.12.v6.dat"), "trace.txt": strings.Join(original.events, "\n")}.folder(t))
	if err != nil || !slices.Equal(got.events, original.events) {
		t.Errorf("%v: read %v", err, got.files)
	}
}
