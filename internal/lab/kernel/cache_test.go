package kernel

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rdmascope/internal/testneed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeTools puts shell scripts in front of the PATH.
func fakeTools(t *testing.T, scripts map[string]string) {
	dir := t.TempDir()
	for name, script := range scripts {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh -e\n"+script+"\n"), 0o755))
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

const modulesOfFake = "lib/modules/6.9.0/"

// fakeDistribution offers kernel 6.9 for as long as the file that it returns exists.
func fakeDistribution(t *testing.T) (online string) {
	var module bytes.Buffer
	must(t, binary.Write(&module, binary.LittleEndian, elf.Header64{Shoff: 64, Shnum: 2, Shentsize: 64}))
	content := writeTree(t, t.TempDir(), map[string]string{
		"boot/vmlinuz-6.9.0":             bzImage(""),
		"boot/config-6.9.0":              "# Automatically generated file\nCONFIG_MODULES=y\nCONFIG_PVH=y\n# Kernel hacking\n",
		modulesOfFake + "modules.dep":    "kernel/a.ko:\nkernel/b.ko.xz: kernel/a.ko\n",
		modulesOfFake + "kernel/a.ko":    module.String() + strings.Repeat("s", 128),
		modulesOfFake + "kernel/b.ko.xz": "compressed YZ",
	})
	online = writeTree(t, t.TempDir(), map[string]string{"online": ""}) + "/online"
	fakeTools(t, map[string]string{
		"apt-get": "test -e " + online + "; echo Suite: stable; touch linux-image-6.9.0-amd64_1.deb",
		"apt-cache": `case "$*" in *pkgnames) echo linux-image-amd64 linux-image-6.9.0-amd64;;
			*) printf 'Package: linux-image-6.9.0-amd64\nVersion: 6.9.0-1\n'; esac`,
		"dpkg-deb": "tar -C " + content + " -c .",
		"depmod":   "",
	})
	return online
}

func forgetManifests(t *testing.T, dir string) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == manifestFile {
			return os.Remove(path)
		}
		return err
	}))
}

var damages = map[string]func(path string) error{
	"removed": os.Remove,
	"emptied": func(path string) error { return os.Truncate(path, 0) },
	"halved": func(path string) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		return os.Truncate(path, info.Size()/2)
	},
}

// testMending damages each file in each way, with and without a manifest, and requires that finding the kernel puts it
// back and says so.
func testMending(t *testing.T, store Store, spec, dir string, files ...string) {
	for _, file := range files {
		for how, damage := range damages {
			for _, hasManifest := range []bool{true, false} {
				path := filepath.Join(store.Dir, dir, file)
				whole, err := os.ReadFile(path)
				must(t, err)
				if !hasManifest {
					forgetManifests(t, store.Dir)
				}
				must(t, damage(path))
				var said strings.Builder
				store.Progress = &said
				_, err = store.Find(t.Context(), spec, nil)
				now, _ := os.ReadFile(path)
				if err != nil || !bytes.Equal(now, whole) || !strings.Contains(said.String(), "damaged: "+filepath.Dir(path)) {
					t.Fatalf("%s %s, manifest %v: %v, after %q", file, how, hasManifest, err, &said)
				}
			}
		}
	}
}

func fetched(t *testing.T) (store Store, said *strings.Builder, online string) {
	online, said = fakeDistribution(t), &strings.Builder{}
	store = Store{Dir: t.TempDir(), Progress: said}
	_, err := store.distribution(t.Context(), "")
	must(t, err)
	said.Reset()
	return store, said, online
}

func TestADamagedPackageIsFetchedAgain(t *testing.T) {
	store, _, _ := fetched(t)
	testMending(t, store, "6.9", "kernels/6.9", "boot/vmlinuz-6.9.0", "boot/config-6.9.0", "elf/vmlinux",
		modulesOfFake+"modules.dep", modulesOfFake+"kernel/a.ko", modulesOfFake+"kernel/b.ko.xz")
}

func TestAHealthyCacheIsUsedOffline(t *testing.T) {
	store, said, online := fetched(t)
	must(t, os.Remove(online))
	dir := store.Dir + "/kernels/6.9/"
	for name, change := range map[string]func(){
		"as fetched":         func() {},
		"without a manifest": func() { forgetManifests(t, store.Dir) },
		"a cut manifest":     func() { must(t, os.Truncate(dir+manifestFile, 20)) },
		"new dates":          func() { must(t, os.Chtimes(dir+"boot/vmlinuz-6.9.0", time.Time{}, time.Unix(1, 0))) },
	} {
		change()
		if kernel, err := store.distribution(t.Context(), ""); err != nil || kernel.ELF == "" || said.Len() > 0 || !exists(dir+manifestFile) {
			t.Errorf("%s: got %+v, %v, after %q", name, kernel, err, said)
		}
	}
}

func TestDamageThatCannotBeMendedIsNamed(t *testing.T) {
	store, _, online := fetched(t)
	must(t, os.Remove(online))
	module := store.Dir + "/kernels/6.9/" + modulesOfFake + "kernel/b.ko.xz"
	must(t, errors.Join(os.WriteFile(module, []byte("same size! YZ"), 0o644), os.Chtimes(module, time.Time{}, time.Unix(1, 0))))
	_, err := store.Find(t.Context(), "6.9", nil)
	if err == nil || !strings.Contains(err.Error(), module) || !strings.Contains(err.Error(), "check the network") || !exists(module) {
		t.Errorf("got %v", err)
	}
}

// fakeBuild makes a store whose source "compiles" at once. builds counts how often it has.
func fakeBuild(t *testing.T) (store Store, source string, builds func() int) {
	scratch := writeTree(t, t.TempDir(), map[string]string{"bzImage": bzImage("")})
	fakeTools(t, map[string]string{"gcc": "", "flex": "", "bison": "", "bc": "", "make": `touch .config
		case "$*" in *bzImage) echo >>` + scratch + "/builds; mkdir -p arch/x86/boot; cp " + scratch + "/bzImage arch/x86/boot; esac"})
	if err := checkBuildTools(); err != nil {
		testneed.Missing(t, "libelf-dev")
	}
	store = Store{Dir: t.TempDir(), Progress: &strings.Builder{}}
	source = writeTree(t, store.Dir+"/source/debian", map[string]string{
		"Makefile": "#", "Kbuild": "#", "Kconfig": "#", "drivers/infiniband/Kconfig": "#",
		rxeVerbs: "struct ib_device_ops rxe_dev_ops;\nint rxe_register_device()\n{\n\tib_set_device_ops();\n}\n",
		rxeMmap:  "void rxe_mmap_release()\n{\n\tip->context->device;\n}\n",
	})
	return store, source, func() int {
		log, _ := os.ReadFile(scratch + "/builds")
		return len(log)
	}
}

func TestADamagedDebugKernelIsBuiltAgain(t *testing.T) {
	store, _, builds := fakeBuild(t)
	for range 2 {
		forgetManifests(t, store.Dir)
		_, err := store.Find(t.Context(), "debug", nil)
		must(t, err)
	}
	testMending(t, store, "debug", "kernels/debug-standard", imageFile)
	if builds() != 1 {
		t.Errorf("%d builds, although the workspace had the image", builds())
	}
	testMending(t, store, "debug", "kernels/debug-standard", originFile, stampFile)
	must(t, os.RemoveAll(store.Dir+"/build"))
	testMending(t, store, "debug", "kernels/debug-standard", imageFile)
}

func TestAUsersBuildIsNeverReplacedByAnother(t *testing.T) {
	store, source, builds := fakeBuild(t)
	built, err := store.Build(t.Context(), Recipe{Source: source})
	must(t, err)
	must(t, store.Select(built))
	dir := filepath.Dir(built.Image)
	testMending(t, store, "debug", "kernels/"+filepath.Base(dir), imageFile)
	for _, path := range []string{dir + "/" + originFile, dir} {
		must(t, os.RemoveAll(path))
		_, err := store.Find(t.Context(), "debug", nil)
		if err == nil || !strings.Contains(err.Error(), dir) || !strings.Contains(err.Error(), "lab kernel build --source") || builds() != 1 {
			t.Errorf("without %s: got %v after %d builds", path, err, builds())
		}
	}
}
