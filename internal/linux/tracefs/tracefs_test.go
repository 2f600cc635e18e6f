package tracefs

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func tree(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestFind(t *testing.T) {
	root := tree(t, map[string]string{"debug/tracing/instances/x": "", "own/instances/x": ""})
	debugfs, own := "none "+root+"/debug debugfs rw 0 0\n", "none "+root+"/own tracefs rw 0 0\n"
	hidden := "none " + root + "/hidden tracefs rw 0 0\n"
	for mounts, want := range map[string]string{debugfs: "debug/tracing", debugfs + own: "own", hidden + debugfs: "debug/tracing"} {
		if fs, err := findIn(mounts); err != nil || fs.Root != filepath.Join(root, want) {
			t.Errorf("%q: %v, %v", mounts, fs, err)
		}
	}
	if _, err := findIn("proc /proc proc rw 0 0\n" + hidden); !errors.Is(err, ErrNotMounted) {
		t.Error(err)
	}
}

func TestMissingEventIsToldApart(t *testing.T) {
	fs := FS{tree(t, map[string]string{"events/ib_cma/enable": "", "events/ib_cma/icm_send_req/enable": ""})}
	if names, err := fs.Expand("ib_cma"); err != nil || len(names) != 1 || names[0] != "ib_cma:icm_send_req" {
		t.Error(names, err)
	}
	instance := Instance{fs}
	if present, absent := instance.Enable("ib_cma:icm_send_req"), instance.Enable("ib_mad"); present != nil || !errors.Is(absent, ErrNoEvent) {
		t.Error(present, absent)
	}
}

func TestLostSumsEveryKindOfLoss(t *testing.T) {
	stats := "entries: 1000\noverrun: 100\ncommit overrun: 20\nbytes: 0\noldest event ts:    33.321829\ndropped events: 3\nread events: 9000\n"
	instance := Instance{FS{tree(t, map[string]string{"per_cpu/cpu1/stats": stats})}}
	if lost, err := instance.Lost(1); lost != 123 || err != nil {
		t.Error(lost, err)
	}
}
