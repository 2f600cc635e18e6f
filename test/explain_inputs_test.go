package test

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/input/dumpfile"
	"rdmascope/internal/lab/labtest"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

// twoDumps makes a folder with hosts/a.tar.gz and hosts/b.tar.gz. The kernel log of b has an error.
func twoDumps(t *testing.T) (dir string) {
	dir = t.TempDir()
	if err := os.Mkdir(dir+"/hosts", 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a", "b"} {
		s := snapshottest.Host()
		s.Host.Name, s.Host.BootID = name, name
		if name == "b" {
			s.KernelLog = []snapshot.LogRecord{{Level: 3, Time: time.Second, Text: "nvme nvme0: Connect rejected: status 8 (invalid service ID)."}}
		}
		var dump bytes.Buffer
		if err := dumpfile.Write(t.Context(), &dump, s); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(dir+"/hosts/"+name+".tar.gz", dump.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestDoctorOnAFolderOrTarEqualsDoctorOnItsFiles(t *testing.T) {
	t.Parallel()
	dir := twoDumps(t)
	pack := exec.Command("sh", "-ec", `echo Hello >hosts/README; tar -cf hosts.tar hosts/b.tar.gz hosts/README hosts/a.tar.gz
		for h in a b; do mkdir -p unpacked/$h; tar -xf hosts/$h.tar.gz -C unpacked/$h; done; tar -czf unpacked.tgz unpacked`)
	pack.Dir = dir
	if out, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, command := range []string{"doctor ", "doctor --json ", "explain "} {
		_, want, wantStatus := lookIn(t, dir, command+"hosts/a.tar.gz hosts/b.tar.gz")
		wantText(t, want, "kernel log of b:1", "Connect rejected")
		for _, name := range []string{"hosts", "hosts.tar", "unpacked", "unpacked.tgz"} {
			if _, got, status := lookIn(t, dir, command+name); got != want || status != wantStatus {
				t.Errorf("%s%s gives status %d and:\n%s\nwant %d and:\n%s", command, name, status, got, wantStatus, want)
			}
		}
	}
}

func TestAShellPatternAfterAnOutputFlagDestroysNothing(t *testing.T) {
	t.Parallel()
	dir := twoDumps(t)
	before, _ := os.ReadFile(dir + "/hosts/a.tar.gz")
	for _, command := range []string{"doctor --html", "explain --html", "explain --perfetto"} {
		_, out, status := lookIn(t, dir, command+" hosts/a.tar.gz hosts/b.tar.gz")
		if after, _ := os.ReadFile(dir + "/hosts/a.tar.gz"); status != 2 || !strings.Contains(out, "not overwritten") || !bytes.Equal(before, after) {
			t.Fatalf("%s: status %d: %s", command, status, out)
		}
		// An output that lies among the evidence can be written again, and is not read as evidence.
		args := command + " hosts/" + strings.ReplaceAll(command, " ", "") + " hosts"
		_, first, _ := lookIn(t, dir, args)
		if _, second, status := lookIn(t, dir, args); status == 2 || second != first {
			t.Errorf("%s, again: status %d:\n%s\nat first:\n%s", args, status, second, first)
		}
	}
}

func TestExplainReadsTheTextOfACheck(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, labtest.Linux612)
	g.MustRun(t, "rdmascope check trace --out traced")
	// The text has times to the microsecond.
	times := regexp.MustCompile(` *[\d.]+ [µm]?s\b| +`)
	explain := func(path string) string {
		result := inSamples(t, "", "explain", "--all", path)
		return times.ReplaceAllString(result.Stdout+result.Stderr, " ")
	}
	want := explain(g.Dir + "/traced/trace.dat")
	wantText(t, want, "established")
	if got := explain(g.Dir + "/traced/trace.txt"); got != want {
		t.Errorf("trace.txt gives:\n%s\ntrace.dat gives:\n%s", got, want)
	}
}

func TestARecordingCanBePiped(t *testing.T) {
	t.Parallel()
	recording := string(eventtest.Bytes(t, "qps-6.12.dat"))
	for _, command := range []string{"doctor", "timeouts"} { // both read this host, and so run in a worker
		if result := inSamples(t, recording, command, "--recording", "-"); strings.Contains(result.Stderr, "standard input") || strings.Contains(result.Stderr, "recording") {
			t.Errorf("%s: %s", command, result)
		}
		wantText(t, inSamples(t, "", command, "--recording", "-").Stderr, "standard input: no RDMA events")
	}
}
