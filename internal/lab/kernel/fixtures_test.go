package kernel

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/lab/hosttool"
	"rdmascope/internal/testneed"
)

func needPrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := (hosttool.Tool{Program: program}).Path(); err != nil {
			testneed.Missing(t, program)
		}
	}
}

func runTool(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// imageOfRelease is a bzImage without a built-in configuration, like a distribution's.
func imageOfRelease(release string) string {
	image := []byte(imageOf(gzipped("code")))
	copy(image[2*sectorSize:], release+" (builder) #1 SMP\x00")
	return string(image)
}

const modularConfig = "CONFIG_MODULES=y\nCONFIG_RDMA_RXE=m\n"

var needsRXE = []Need{{Option: "RDMA_RXE", Module: "rdma_rxe"}}

// indexingDepmod stands in for depmod, which takes only real modules.
func indexingDepmod(t *testing.T) {
	fakeTools(t, map[string]string{"depmod": `cd "$2/lib/modules/$3"; find . -name '*.ko*' | sed 's|^\./||; s|$|:|' >modules.dep`})
}

// wantBootable requires a kernel of that release with its configuration, whose rdma_rxe module holds "rxe".
func wantBootable(t *testing.T, store Store, spec, release string) {
	t.Helper()
	kernel, err := store.Find(t.Context(), spec, needsRXE)
	if err != nil {
		t.Fatalf("%s: %v", spec, err)
	}
	modules, err := kernel.Modules([]string{"rdma_rxe"})
	if err != nil || kernel.Release != release || kernel.Config == nil || len(modules) != 1 || string(modules[0].Image) != "rxe" {
		t.Errorf("%s: got %+v with %q, %v", spec, kernel, modules, err)
	}
}

func wantRefused(t *testing.T, store Store, spec string, says ...string) {
	t.Helper()
	_, err := store.Find(t.Context(), spec, needsRXE)
	for _, part := range says {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%s: got %v, want %q", spec, err, part)
		}
	}
}

func tarOf(files map[string]string) string {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = w.WriteHeader(&tar.Header{Name: "./" + name, Mode: 0o600, Size: int64(len(files[name]))})
		_, _ = w.Write([]byte(files[name]))
	}
	_ = w.Close()
	return archive.String()
}

// testDeb is a small Debian package.
type testDeb struct {
	name, version, depends string
	files                  map[string]string
}

func (d testDeb) control() string {
	control := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: none\nDescription: none\n", d.name, d.version)
	if d.depends != "" {
		control += "Depends: " + d.depends + "\n"
	}
	return control
}

// write makes the file, an ar archive, in dir.
func (d testDeb) write(t *testing.T, dir string) (name, content string) {
	content = "!<arch>\n"
	for _, member := range [][2]string{{"debian-binary", "2.0\n"}, {"control.tar", tarOf(map[string]string{"control": d.control()})}, {"data.tar", tarOf(d.files)}} {
		content += fmt.Sprintf("%-16s%-12d%-6d%-6d%-8o%-10d`\n%s", member[0], 0, 0, 0, 0o644, len(member[1]), member[1])
	}
	name = d.name + "_" + d.version + "_amd64.deb"
	writeTree(t, dir, map[string]string{name: content})
	return name, content
}

const rxeModule = "/kernel/drivers/infiniband/sw/rxe/rdma_rxe.ko.gz"

// wholeDebian is the shape up to Linux 6.17: a meta-package, and one package with everything.
func wholeDebian(series string) []testDeb {
	release, version := series+".0-1-amd64", series+".9-1"
	return []testDeb{
		{"linux-image-amd64", version, "linux-image-" + release + " (= " + version + ")", nil},
		{"linux-image-" + release, version, "kmod, linux-base (>= 4.3~), initramfs-tools | linux-initramfs-tool", map[string]string{
			"boot/vmlinuz-" + release: imageOfRelease(release), "boot/config-" + release: modularConfig, "lib/modules/" + release + rxeModule: gzipped("rxe"),
		}},
	}
}

// splitDebian is the shape of Linux 7: an empty linux-image, and everything under usr/lib/modules.
func splitDebian(release, version string) []testDeb {
	part := func(name string) string { return "linux-" + name + "-" + release + " (= " + version + ")" }
	dir := "usr/lib/modules/" + release
	return []testDeb{
		{"linux-image-amd64", version, part("image"), nil},
		{"linux-image-" + release, version, "dracut | initramfs-tools, " + part("base") + ", " + part("binary") + ", " + part("modules"), nil},
		{"linux-base-" + release, version, "", map[string]string{dir + "/config": modularConfig, dir + "/modules.order": ""}},
		{"linux-binary-" + release, version, part("base"), map[string]string{dir + "/vmlinuz": imageOfRelease(release)}},
		{"linux-modules-" + release, version, "kmod, " + part("base"), map[string]string{dir + rxeModule: gzipped("rxe")}},
	}
}

// ubuntu has no exact versions in its dependencies, and rxe in a package that only the meta-package depends on.
func ubuntu(meta, series string) []testDeb {
	release, version := series+".0-45-generic", series+".0-45.45"
	return []testDeb{
		{meta, series + ".0.45.41", "linux-image-" + release + ", linux-modules-extra-" + release + ", linux-firmware, intel-microcode", nil},
		{"linux-image-" + release, version, "kmod, linux-base (>= 4.5), linux-modules-" + release, map[string]string{"boot/vmlinuz-" + release: imageOfRelease(release)}},
		{"linux-image-unsigned-" + release, version, "linux-modules-" + release, map[string]string{"boot/vmlinuz-" + release: "not this one"}},
		{"linux-modules-" + release, version, "", map[string]string{"boot/config-" + release: modularConfig, "lib/modules/" + release + "/kernel/9p.ko.gz": gzipped("9p")}},
		{"linux-modules-extra-" + release, version, "linux-image-unsigned-" + release + " | linux-image-" + release + ", wireless-regdb",
			map[string]string{"lib/modules/" + release + rxeModule: gzipped("rxe")}},
	}
}

// testMirror is a signed repository in a folder, and the only source of an apt whose files are all beside it.
type testMirror struct {
	t           *testing.T
	dir, origin string
}

func newMirror(t *testing.T, origin string) testMirror {
	needPrograms(t, "apt-get", "dpkg-deb", "gpg", "gpgconf")
	indexingDepmod(t)
	m := testMirror{t: t, dir: t.TempDir(), origin: origin}
	home, err := os.MkdirTemp("", "gpg") //nolint:usetesting // the path of the agent's socket must be short
	must(t, err)
	t.Setenv("GNUPGHOME", home)
	t.Cleanup(func() {
		runTool(t, "", "gpgconf", "--kill", "gpg-agent")
		_ = os.RemoveAll(home)
	})
	for _, signer := range []string{"archive", "stranger"} {
		runTool(t, "", "gpg", "--batch", "--passphrase", "", "--quick-generate-key", signer, "ed25519")
	}
	runTool(t, m.dir, "gpg", "--output", "keyring.gpg", "--export", "archive")
	writeTree(t, m.dir, map[string]string{
		"etc/apt.conf.d/hook": fmt.Sprintf(`APT::Update::Post-Invoke-Success { "touch %s/hook-ran"; };`, m.dir),
		"etc/sources.list.d/host.sources": fmt.Sprintf("# unused\n\nEnabled: no\nTypes: deb\nURIs: file:/none\nSuites: none\nComponents: main\n\n"+
			"Types: deb\nURIs: copy:%[1]s/mirror\nSuites: host\nComponents: main\nSigned-By: %[1]s/keyring.gpg\n", m.dir),
		"etc/preferences.d/.keep": "", "etc/trusted.gpg.d/.keep": "",
		"apt.conf": fmt.Sprintf(`Dir::Etc "%[1]s/etc"; Dir::State "%[1]s/state"; APT::Architecture "amd64"; Acquire::Retries "0";`, m.dir),
	})
	t.Setenv("APT_CONFIG", m.dir+"/apt.conf")
	return m
}

func (m testMirror) publish(suite, signer string, debs ...testDeb) {
	var list string
	for _, deb := range debs {
		name, content := deb.write(m.t, m.dir+"/mirror/pool")
		list += fmt.Sprintf("%sFilename: pool/%s\nSize: %d\nSHA256: %x\n\n", deb.control(), name, len(content), sha256.Sum256([]byte(content)))
	}
	const listFile = "main/binary-amd64/Packages"
	dir := writeTree(m.t, filepath.Join(m.dir, "mirror/dists", suite), map[string]string{
		listFile: list,
		"Release": fmt.Sprintf("Origin: %[1]s\nLabel: %[1]s\nSuite: %s\nDate: Sat, 01 Jan 2000 00:00:00 UTC\nArchitectures: amd64\nComponents: main\nSHA256:\n %x %d %s\n",
			m.origin, suite, sha256.Sum256([]byte(list)), len(list), listFile),
	})
	runTool(m.t, dir, "gpg", "--yes", "--local-user", signer, "--output", "InRelease", "--clearsign", "Release")
}

func (m testMirror) disconnect() { must(m.t, os.RemoveAll(m.dir+"/mirror")) }
