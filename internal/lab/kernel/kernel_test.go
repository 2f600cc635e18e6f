package kernel

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
	"rdmascope/internal/testneed"
)

func gzipped(content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, content)
	w.Close()
	return packed.String()
}

func bzImage(config string) string {
	return imageOf(gzipped("code IKCFG_ST" + gzipped(config) + "IKCFG_ED more code"))
}

func imageOf(payload string) string {
	image := make([]byte, 3*sectorSize)
	image[setupSectorsAt] = 2
	copy(image[magicAt:], "HdrS")
	binary.LittleEndian.PutUint16(image[versionAt:], sectorSize)
	copy(image[2*sectorSize:], "6.9.0 (builder) #1 SMP")
	binary.LittleEndian.PutUint32(image[payloadOffsetAt+4:], uint32(len(payload)))
	return string(image) + payload
}

func writeTree(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(content), 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	return dir
}

func TestEveryKindOfKernelIsFound(t *testing.T) {
	store := Store{Dir: t.TempDir(), Progress: io.Discard}
	needs := []Need{{Option: "RDMA_RXE", Purpose: "for Soft-RoCE"}}
	dir := writeTree(t, t.TempDir(), map[string]string{
		"built-in":                   bzImage("CONFIG_RDMA_RXE=y\n"),
		"modular":                    bzImage("CONFIG_RDMA_RXE=m\n"),
		"without":                    bzImage("# CONFIG_RDMA_RXE is not set\n"),
		"short":                      bzImage("")[:3*sectorSize+1],
		"vmlinux":                    "\x7fELF",
		"tree/" + imageInTree:        bzImage("CONFIG_RDMA_RXE=y\n"),
		"package/boot/vmlinuz-6.9.0": bzImage(""),
		"package/boot/config-6.9.0":  "CONFIG_RDMA_RXE=y\n",
		"package/DEBIAN/control":     "Package: linux-image-6.9.0\nVersion: 1\nArchitecture: amd64\nMaintainer: none\nDescription: none\n",
	})
	cases := map[string]string{
		"built-in": "", "tree": "", "kernel.deb": "", "modular": "no modules came with this kernel", "without": "CONFIG_RDMA_RXE=y (for Soft-RoCE)",
		"short": "cut short", "vmlinux": "is an ELF file",
	}
	must(t, exec.Command(testneed.Program(t, "dpkg-deb"), "--build", dir+"/package", dir+"/kernel.deb").Run())
	for name, says := range cases {
		kernel, err := store.Find(t.Context(), filepath.Join(dir, name), needs)
		if says == "" && (err != nil || kernel.Release != "6.9.0") || says != "" && (err == nil || !strings.Contains(err.Error(), says)) {
			t.Errorf("%s: got %+v, %v", name, kernel, err)
		}
	}
}

func FuzzParseImage(f *testing.F) {
	f.Add([]byte(bzImage("CONFIG_A=y\n")))
	f.Fuzz(func(t *testing.T, image []byte) {
		if release, payload, err := parseImage(image); err == nil && (!bytes.Contains(image, []byte(release)) || len(payload) > len(image)) {
			t.Fatalf("got %q", release)
		}
	})
}

func TestConfigTakesTheLastWord(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		want, text := Config{}, ""
		for _, name := range rapid.SliceOf(rapid.SampledFrom([]string{"A", "B", "A_B"})).Draw(t, "names") {
			if value := rapid.SampledFrom([]string{"", "y", "m", `"x=y"`}).Draw(t, "value"); value == "" {
				delete(want, name)
				text += "# CONFIG_" + name + " is not set\r\n"
			} else {
				want[name], text = value, text+"CONFIG_"+name+"="+value+"\n"
			}
		}
		if got := ParseConfig(text); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestModulesLoadAfterWhatTheyNeed(t *testing.T) {
	const index = "k/rdma_ucm.ko.xz: k/rdma_cm.ko.xz k/ib_core.ko.xz\nk/ib_core.ko.xz:\nk/crc32-generic.ko.xz:\nk/ib_umad.ko.xz: k/ib_core.ko.xz\n"
	want := []string{"k/crc32-generic.ko.xz", "k/ib_core.ko.xz", "k/rdma_cm.ko.xz", "k/rdma_ucm.ko.xz", "k/ib_umad.ko.xz"}
	if got := loadOrder(index, []string{"crc32_generic", "built_in", "rdma_ucm", "ib_umad"}); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestMirrorFollowsTheTreeAndLeavesItAlone(t *testing.T) {
	const source = "int f(void);\nint g(void)\n{\n\treturn 1;\n}\nint f(void)\n{\n\treturn 1;\n}\n"
	tree := writeTree(t, t.TempDir(), map[string]string{
		"a.c": source, "kept.c": "same", "old.c": "", "a.o": "", ".config": "", "vmlinux": "", "include/config/X": "",
		"boot/bzImage": "", "boot/.bzImage.cmd": "", "out/.config": "", "out/source": "", "arch/vmlinux.lds.S": "",
	})
	workspace := t.TempDir()
	edits := []Edit{{File: "a.c", Function: "f", Before: "return", Code: "planted();"}}
	mirrored := func() (files []string, kept os.FileInfo) {
		err := mirror(t.Context(), tree, workspace, edits)
		files, _ = sourceFiles(workspace)
		kept, _ = os.Stat(workspace + "/kept.c")
		if err != nil {
			t.Fatal(err)
		}
		return files, kept
	}
	_, first := mirrored()
	if err := os.Remove(tree + "/old.c"); err != nil {
		t.Fatal(err)
	}
	files, second := mirrored()
	if !slices.Equal(files, []string{"a.c", "arch/vmlinux.lds.S", "kept.c"}) || exists(workspace+"/boot/bzImage") || !first.ModTime().Equal(second.ModTime()) {
		t.Errorf("got %v", files)
	}
	edited, _ := os.ReadFile(workspace + "/a.c")
	if original, _ := os.ReadFile(tree + "/a.c"); string(original) != source || !strings.HasSuffix(string(edited), "int f(void)\n{\nplanted();\n\treturn 1;\n}\n") {
		t.Errorf("the tree has\n%s\nand the copy\n%s", original, edited)
	}
	edits[0].Function = "h"
	if err := mirror(t.Context(), tree, workspace, edits); err == nil || !strings.Contains(err.Error(), "defines no h") {
		t.Errorf("got %v", err)
	}
}
