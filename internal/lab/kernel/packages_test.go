package kernel

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeDebs(t *testing.T, debs []testDeb) (dir string, paths []string) {
	dir = t.TempDir()
	for _, deb := range debs {
		name, _ := deb.write(t, dir)
		paths = append(paths, filepath.Join(dir, name))
	}
	return dir, paths
}

func TestSeveralDebsMakeOneKernel(t *testing.T) {
	needPrograms(t, "dpkg-deb")
	indexingDepmod(t)
	store := Store{Dir: t.TempDir(), Progress: io.Discard}
	const release = "7.3.4+deb13-amd64"
	debs := splitDebian(release, "7.3.4-1")
	dir, paths := writeDebs(t, debs)
	for _, spec := range []string{strings.Join(paths[2:], ","), paths[0], paths[1], dir, dir + "/linux-*.deb"} {
		wantBootable(t, store, spec, release)
	}
	_, split := writeDebs(t, ubuntu("linux-image-generic", "6.8"))
	wantBootable(t, store, split[0], "6.8.0-45-generic")
	wantBootable(t, store, split[1]+","+split[4], "6.8.0-45-generic")

	_, alone := writeDebs(t, debs[1:2])
	wantRefused(t, store, alone[0], "no vmlinuz", "linux-binary-"+release, "linux-modules-"+release)
	_, alone = writeDebs(t, ubuntu("linux-image-generic", "6.8")[1:2])
	wantRefused(t, store, alone[0], "no module", "linux-modules-6.8.0-45-generic")
	wantRefused(t, store, paths[3], "no modules came with this kernel")
	wantRefused(t, store, paths[1]+","+split[0], "several kernels", release, "6.8.0-45-generic")
	wantRefused(t, store, paths[1]+",absent.deb", "absent.deb", "does not exist")
	wantRefused(t, store, "6.12,"+paths[1], "only packages can be combined")
	must(t, os.Truncate(paths[4], 2500))
	wantRefused(t, store, dir, "dpkg-deb")
}

func TestRPMsMakeOneKernel(t *testing.T) {
	needPrograms(t, "rpmbuild", "rpm2archive")
	indexingDepmod(t)
	const release = "6.15.4-200.fc42.x86_64"
	const modules = "/lib/modules/" + release
	dir := t.TempDir()
	writeTree(t, dir+"/files", map[string]string{modules + "/vmlinuz": imageOfRelease(release), modules + "/config": modularConfig, modules + rxeModule: gzipped("rxe")})
	writeTree(t, dir, map[string]string{"text.rpm": "not a package", "kernel.spec": fmt.Sprintf(`%%define __os_install_post %%{nil}
Name: core
Version: 1
Release: 1
Summary: none
License: none
AutoReqProv: no
%%description
%%package -n extra
Summary: none
%%description -n extra
%%install
cp -r %[1]s/files/. %%{buildroot}
%%files
%[2]s/vmlinuz
%[2]s/config
%%files -n extra
%[2]s/kernel
`, dir, modules)})
	runTool(t, dir, "rpmbuild", "-bb", "--define", "_topdir "+dir, "--define", "_dbpath "+dir+"/db", "kernel.spec")
	store := Store{Dir: t.TempDir(), Progress: io.Discard}
	wantBootable(t, store, dir+"/RPMS/*/*.rpm", release)
	wantRefused(t, store, dir+"/RPMS/*/extra*.rpm", "no vmlinuz")
	wantRefused(t, store, dir+"/text.rpm", "text.rpm")
}

func TestFoldersOfEveryShapeAreFoundAndLeftAlone(t *testing.T) {
	indexingDepmod(t)
	store := Store{Dir: t.TempDir(), Progress: io.Discard}
	for _, shape := range [][3]string{
		{"vmlinuz", "config", "lib/modules/6.9.0"},
		{"vmlinuz", ".config", "modules"},
		{"vmlinuz", "config", "."},
		{"bzImage", "config", "modules/6.9.0"},
		{"vmlinuz-6.9.0", "config-6.9.0", "6.9.0"},
		{"boot/vmlinuz-6.9.0", "boot/config-6.9.0", "usr/lib/modules/6.9.0"},
		{"usr/lib/modules/6.9.0/vmlinuz", "usr/lib/modules/6.9.0/config", "usr/lib/modules/6.9.0"},
	} {
		dir := writeTree(t, t.TempDir(), map[string]string{shape[0]: imageOfRelease("6.9.0"), shape[1]: modularConfig, shape[2] + rxeModule: gzipped("rxe")})
		wantBootable(t, store, dir, "6.9.0")
		if exists(filepath.Join(dir, shape[2], "modules.dep")) {
			t.Errorf("%v: the index was written into the user's folder", shape)
		}
	}
	folder := func(files map[string]string) string { return writeTree(t, t.TempDir(), files) }
	wantRefused(t, store, t.TempDir(), "has no arch/x86/boot/bzImage, vmlinuz")
	wantRefused(t, store, folder(map[string]string{"vmlinuz": "text"}), "not an x86 bzImage")
	wantRefused(t, store, folder(map[string]string{"vmlinuz": imageOfRelease("../x")}), "not a kernel release")
	wantRefused(t, store, folder(map[string]string{"vmlinuz-a": imageOfRelease("6.9.0"), "vmlinuz-b": imageOfRelease("6.10.0")}), "several kernels")
	wantRefused(t, store, folder(map[string]string{"vmlinuz": imageOfRelease("6.9.0"), "config": modularConfig, "lib/modules/6.8.0" + rxeModule: ""}),
		"no modules came with this kernel")
}

func TestAPackageWritesOnlyInsideItsFolder(t *testing.T) {
	parent := t.TempDir()
	must(t, os.Mkdir(parent+"/kernel", 0o755))
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, header := range []tar.Header{{Name: "boot/link", Typeflag: tar.TypeSymlink, Linkname: parent}, {Name: "boot/link/a"}, {Name: "boot/../../b"}} {
		must(t, w.WriteHeader(&header))
	}
	must(t, w.Close())
	must(t, extractKernelFiles(&archive, parent+"/kernel"))
	if entries, _ := os.ReadDir(parent); len(entries) != 1 {
		t.Errorf("got %v", entries)
	}
}
