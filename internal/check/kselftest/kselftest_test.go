package kselftest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
)

func TestEmitAddsToWhatIsThereAndRepeatsNothing(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"Makefile": "TEST_PROGS := own.sh \\\n\trdmascope_trace.sh\n\ninclude ../lib.mk",
		"config":   "CONFIG_TUN\nCONFIG_RDMA_RXE\nCONFIG_INFINIBAND=y",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	checks := []string{"trace", "nfs-failover"}
	if _, err := Emit(dir, checks); err != nil {
		t.Fatal(err)
	}
	makefile, _ := os.ReadFile(filepath.Join(dir, "Makefile"))
	if want := "TEST_PROGS := own.sh \\\n\trdmascope_trace.sh\n\nTEST_PROGS += rdmascope_nfs_failover.sh\n\ninclude ../lib.mk"; string(makefile) != want {
		t.Errorf("the Makefile is\n%s", makefile)
	}
	content, _ := os.ReadFile(filepath.Join(dir, "config"))
	if config := string(content); !strings.HasPrefix(config, "CONFIG_TUN\nCONFIG_RDMA_RXE\nCONFIG_INFINIBAND=y\n") ||
		strings.Count(config, "CONFIG_RDMA_RXE") != 1 || strings.Contains(config, "CONFIG_INFINIBAND=m") || !strings.Contains(config, "CONFIG_FAILSLAB=y\n") {
		t.Errorf("the config is\n%s", config)
	}
	if written, err := Emit(dir, checks); err != nil || len(written) > 0 {
		t.Errorf("a second run wrote %v, %v", written, err)
	}
}

func TestEmitWritesThroughNoLink(t *testing.T) {
	dir, target := t.TempDir(), filepath.Join(t.TempDir(), "target")
	if err := errors.Join(os.WriteFile(target, []byte("kept"), 0o644), os.Symlink(target, filepath.Join(dir, "rdmascope_trace.sh"))); err != nil {
		t.Fatal(err)
	}
	_, err := Emit(dir, []string{"trace"})
	if content, _ := os.ReadFile(target); err == nil || string(content) != "kept" {
		t.Errorf("got %v, and the target holds %q", err, content)
	}
}

func editsOnceAndLosesNothing(t rapid.TB, old string) {
	for _, edit := range []func(string) string{
		func(text string) string { return addPrograms(text, []string{"a.sh"}) },
		func(text string) string { return addSettings(text, options) },
	} {
		once := edit(old)
		if twice := edit(once); twice != once {
			t.Fatalf("%q became %q", once, twice)
		}
		for line := range strings.Lines(strings.TrimSpace(old)) {
			if !strings.Contains(once, strings.TrimSpace(line)) {
				t.Fatalf("%q is gone from %q", line, once)
			}
		}
	}
}

func TestEditsAreIdempotent(t *testing.T) {
	line := rapid.SampledFrom([]string{"", "# a.sh", "TEST_PROGS=a.sh", "TEST_PROGS += b.sh\r", include, "# CONFIG_FAILSLAB is not set", "CONFIG_FTRACE = y"})
	property.Check(t, func(t *rapid.T) {
		editsOnceAndLosesNothing(t, strings.Join(rapid.SliceOf(line).Draw(t, "lines"), "\n"))
	})
}

func FuzzEdits(f *testing.F) {
	f.Add("TEST_PROGS := x.sh\n" + include + "\n")
	f.Fuzz(func(t *testing.T, old string) { editsOnceAndLosesNothing(t, old) })
}
