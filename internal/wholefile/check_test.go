package wholefile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnOutputReplacesOnlyItsOwnKind(t *testing.T) {
	samples := map[Kind]string{
		HTML: "<!doctype html>\n<html><title>rdmascope doctor: Nothing wrong was found.</title>", Perfetto: `{"displayTimeUnit":"ms","traceEvents":[`, Dump: gzipped("manifest.json\x00\x00"),
		TraceDat: "\x17\x08\x44tracing6", Capture: "\xd4\xc3\xb2\xa1", Metrics: "# HELP rdma_up\n",
		"a log": "mlx5_core: error\n", "a sosreport": gzipped("sosreport-a/\x00"), "other JSON": `{"schema":1}`,
	}
	for _, kind := range []Kind{HTML, Perfetto, Dump, TraceDat, Capture, Metrics} {
		for existing, content := range samples {
			if err := Check(fileWith(t, content), kind); (err == nil) != (existing == kind) {
				t.Errorf("%s over %s: %v", kind, existing, err)
			}
		}
		for _, path := range []string{"", os.DevNull, fileWith(t, ""), filepath.Join(t.TempDir(), "new")} {
			if err := Check(path, kind); err != nil {
				t.Errorf("%s to %q: %v", kind, path, err)
			}
		}
	}
}

func TestAnOutputNeverReplacesAnInput(t *testing.T) {
	dump := fileWith(t, gzipped("manifest.json\x00"))
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(dump, link); err != nil {
		t.Fatal(err)
	}
	for _, input := range []string{dump, link, filepath.Dir(dump)} {
		if err := Check(dump, Dump, "absent", input); err == nil || !strings.Contains(err.Error(), "is an input") {
			t.Errorf("with input %s: %v", input, err)
		}
	}
	page := fileWith(t, "<!doctype html><title>RDMA connections</title>")
	if err := Check(page, HTML, filepath.Dir(page)); err != nil {
		t.Errorf("a report beside its evidence: %v", err)
	}
	if Distinct(dump, link) == nil || Distinct("new", "./new") == nil || Distinct(dump, page) != nil || Distinct(os.DevNull, os.DevNull) != nil {
		t.Error("two outputs are not told apart")
	}
}

func TestAnotherUsersLinksAreNotFollowed(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	err := errors.Join(os.Mkdir("real", 0o755), os.Symlink("real/file", "link"), os.Symlink("real", "folder"), syscall.Mkfifo("pipe", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	everyone := func(uint32) bool { return true }
	for path, refused := range map[string]bool{"link": true, dir + "/link": true, "folder/../link": true, "folder/file": false, "real/file": false, "pipe": false} {
		if err := refusePlantedBy(path, everyone); (err != nil) != refused {
			t.Errorf("%s: %v", path, err)
		}
		if err := RefusePlanted(path); err != nil {
			t.Errorf("our own %s: %v", path, err)
		}
	}
}

func TestLinksAndPipesPlantedInASharedFolderAreRefused(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make files that belong to another user")
	}
	t.Chdir(t.TempDir())
	const stranger = 4711
	err := errors.Join(os.Chmod(".", 0o777), os.Mkdir("real", 0o755), os.Symlink("real/file", "link"), os.Symlink("real", "folder"),
		syscall.Mkfifo("pipe", 0o666), os.Lchown("link", stranger, 0), os.Lchown("folder", stranger, 0), os.Lchown("pipe", stranger, 0))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"link", "folder/file", "pipe"} {
		for _, err := range []error{Check(path, HTML), Write(path, 0o644, writes("x", nil))} {
			if err == nil || !strings.Contains(err.Error(), "another user") {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestAStreamIsReadableWhileItGrows(t *testing.T) {
	path := fileWith(t, "old content")
	file, err := Stream(path, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, err = file.WriteString("new")
	if got, _ := os.ReadFile(path); err != nil || string(got) != "new" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSomeoneElsesPageIsNotReplaced(t *testing.T) {
	page := filepath.Join(t.TempDir(), "case.html")
	if err := os.WriteFile(page, []byte("<!doctype html>\n<title>Case 4711</title>"), 0o600); err != nil {
		t.Fatal(err)
	}
	if Check(page, HTML) == nil {
		t.Error("it may be replaced")
	}
}
