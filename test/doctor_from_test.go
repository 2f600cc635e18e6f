package test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rdmascope/internal/golden"
	"rdmascope/internal/input/dumpfile"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestDoctorOnAHardwareDump(t *testing.T) {
	t.Parallel()
	dir, host := t.TempDir(), snapshottest.Host()
	host.Processes[0].Comm, host.Processes[0].Environment["NCCL_IB_GID_INDEX"] = "<b>\x1b[2J", "1"
	var dump, transcript bytes.Buffer
	if err := dumpfile.Write(t.Context(), &dump, host); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(dir+"/d", dump.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, args := range []string{
		"d --html page.html", "--from d --json --ignore gid", "d --pid 5", "d --peer nowhere", "d --ignore gids", "d --watch 1", "d --html d", "absent",
	} {
		_, out, status := lookIn(t, dir, "doctor "+args)
		fmt.Fprintf(&transcript, "$ rdmascope doctor %s\n%s[%d]\n\n", args, out, status)
	}
	golden.Equal(t, "doctor.txt", transcript.Bytes())
	page, err := os.ReadFile(dir + "/page.html")
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, string(page), "gid-index-empty", `&lt;b&gt;\x1b[2J`, "export NCCL_IB_GID_INDEX=3")
}

func TestDoctorOnThePublicH100Tree(t *testing.T) {
	t.Parallel()
	archive, _ := filepath.Abs("../../shared/samples/public/sysfs-gpud-h100.tar.gz")
	if _, err := os.Stat(archive); err != nil {
		t.Skip("the public samples are absent")
	}
	dir := t.TempDir()
	if out, err := exec.Command("tar", "-C", dir, "-xf", archive).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	_, out, status := lookIn(t, dir, "doctor --from .")
	verdict, gaps, _ := strings.Cut(out, "Not examined:")
	if wantText(t, verdict, "Nothing wrong was found."); status != 0 || !strings.Contains(gaps, "no GID table") {
		t.Errorf("exit status %d:\n%s", status, out)
	}
}
