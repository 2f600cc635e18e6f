package kernel

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"rdmascope/internal/property"
)

func wantListing(t *testing.T, store Store, want ...string) Listing {
	t.Helper()
	listing, err := store.List(t.Context())
	var got []string
	for _, k := range listing.Kernels {
		got = append(got, fmt.Sprintf("%s %s packages=%d cached=%s default=%v latest=%v", k.Name, k.Suite, len(k.Packages), k.Cached, k.Default, k.Latest))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v:\n%s", err, strings.Join(got, "\n"))
	}
	return listing
}

func TestKernelsComeFromEverySuiteOfTheHostsMirror(t *testing.T) {
	m := newMirror(t, "Debian")
	m.publish("host", "archive", wholeDebian("6.1")...)
	m.publish("oldoldstable", "archive", wholeDebian("5.10")...)
	m.publish("stable", "archive", splitDebian("6.1.99-amd64", "6.1.99-1")...)
	m.publish("stable-backports", "archive", slices.Concat(splitDebian("7.3.4+deb13-amd64", "7.3.4-1~bpo13+1"), splitDebian("7.1.1-amd64", "7.1.1-1")[1:4])...)
	m.publish("unstable", "stranger", wholeDebian("8.0")...)
	m.publish("experimental", "archive", splitDebian("7.4-amd64", "7.4~rc2-1~exp1")...)
	said := &strings.Builder{}
	store := Store{Dir: t.TempDir(), Progress: said}

	wantBootable(t, store, "6.1", "6.1.0-1-amd64")
	if strings.Contains(said.String(), "other suites") {
		t.Errorf("the host's sources have 6.1, yet: %s", said)
	}
	wantBootable(t, store, Latest, "7.3.4+deb13-amd64")
	wantRefused(t, store, "8.0", "no kernel 8.0, only 5.10, 6.1, 7.3, 7.4", "unstable InRelease")
	wantListing(t, store,
		"5.10 oldoldstable packages=2 cached= default=false latest=false",
		"6.1 host packages=2 cached=6.1.0-1-amd64 default=true latest=false",
		"7.3 stable-backports packages=5 cached=7.3.4+deb13-amd64 default=false latest=true",
		"7.4 experimental packages=5 cached= default=false latest=false")

	image := m.dir + "/mirror/pool/linux-image-5.10.0-1-amd64_5.10.9-1_amd64.deb"
	content, err := os.ReadFile(image)
	must(t, err)
	must(t, os.WriteFile(image, []byte(strings.Replace(string(content), "RXE=m", "RXE=y", 1)), 0o644))
	wantRefused(t, store, "5.10", "Hash Sum mismatch")

	m.disconnect()
	said.Reset()
	wantBootable(t, store, Latest, "7.3.4+deb13-amd64")
	wantBootable(t, store, "7.3", "7.3.4+deb13-amd64")
	if said.Len() > 0 {
		t.Errorf("cached kernels made it say %s", said)
	}
	age(t, store.Dir+"/kernels/latest")
	wantBootable(t, store, Latest, "7.3.4+deb13-amd64")
	if listing := wantListing(t, store,
		"6.1  packages=0 cached=6.1.0-1-amd64 default=false latest=false",
		"7.3  packages=0 cached=7.3.4+deb13-amd64 default=false latest=true"); !strings.Contains(listing.Incomplete, "check the network") {
		t.Errorf("without a mirror, the list says %q", listing.Incomplete)
	}

	m.publish("host", "archive", wholeDebian("7.10")...)
	age(t, store.Dir+"/kernels/latest")
	wantBootable(t, store, Latest, "7.10.0-1-amd64")

	if left, _ := filepath.Glob(store.Dir + "/apt-*"); len(left) > 0 || exists(m.dir+"/state") || exists(m.dir+"/hook-ran") {
		t.Errorf("the host's apt was changed, or %v was left behind", left)
	}
}

func age(t *testing.T, link string) {
	old := unix.NsecToTimeval(time.Now().Add(-latestLasts).UnixNano())
	must(t, unix.Lutimes(link, []unix.Timeval{old, old}))
}

func TestUbuntusKernelIsFollowedThroughItsDependencies(t *testing.T) {
	m := newMirror(t, "Ubuntu")
	m.publish("host", "archive", slices.Concat(ubuntu("linux-image-generic", "6.8"), ubuntu("linux-image-generic-hwe-24.04", "6.14"),
		[]testDeb{{"linux-firmware", "20240318", "", map[string]string{"lib/firmware/x": ""}}})...)
	m.publish("stable", "archive", wholeDebian("7.0")...)
	said := &strings.Builder{}
	store := Store{Dir: t.TempDir(), Progress: said}
	kernel, err := store.distribution(t.Context(), "")
	if err != nil || kernel.Release != "6.8.0-45-generic" || strings.Contains(said.String(), "firmware") || strings.Contains(said.String(), "unsigned") {
		t.Errorf("got %+v, %v, after %s", kernel, err, said)
	}
	wantBootable(t, store, "6.8", "6.8.0-45-generic")
	wantBootable(t, store, Latest, "6.14.0-45-generic")
	wantRefused(t, store, "7.0", "only 6.8, 6.14", "no mirror of Debian")
}

func TestLatestSourceIsBuiltWithOnlyTheEditsThatFit(t *testing.T) {
	store, _, builds := fakeBuild(t)
	m := newMirror(t, "Debian")
	const verbs = "\t.disassociate_ucontext = rxe_disassociate_ucontext,\n"
	tarball := tarOf(map[string]string{"Makefile": "#", "Kbuild": "#", "Kconfig": "#", "drivers/infiniband/Kconfig": "#", rxeVerbs: verbs})
	m.publish("host", "archive", wholeDebian("6.1")...)
	m.publish("unstable", "archive", testDeb{"linux-source-7.3", "7.3.8-1", "", map[string]string{"usr/src/linux-source-7.3.tar.gz": gzipped(tarball)}})
	for _, source := range []string{Latest, Latest, "7.3"} {
		built, err := store.Build(t.Context(), Recipe{Source: source})
		must(t, err)
		edited, _ := os.ReadFile(filepath.Join(store.workspace("linux-7.3"), rxeVerbs))
		if builds() != 1 || string(edited) != verbs || filepath.Dir(built.Image) != store.builtDir("linux-7.3") {
			t.Errorf("%s: got %+v from %q after %d builds", source, built, edited, builds())
		}
		m.disconnect()
	}
}

func TestTheKeyringIsThatOfTheHostsEntry(t *testing.T) {
	dir := writeTree(t, t.TempDir(), map[string]string{"a.gpg": "", "b.gpg": ""})
	writeTree(t, dir, map[string]string{
		"x.list":    "# deb\ndeb [arch=amd64 signed-by=" + dir + "/a.gpg] file:/a s main\ndeb file:/b s main\n",
		"x.sources": "# comment\n\nURIs: file:/a\nSigned-By:\n -----BEGIN\n .\n key\n\n\nURIs: file:/b\nsigned-by: " + dir + "/a.gpg\n " + dir + "/b.gpg\n",
	})
	for entry, want := range map[string]int{"x.list:2": 1, "x.list:3": 0, "x.list:9": 0, "x.sources:1": 0, "x.sources:2": 2, "gone:1": 0, "": 0} {
		if got := signedBy(dir + "/" + entry); len(got) != want {
			t.Errorf("%s: got %v", entry, got)
		}
	}
}

func TestVersionsAreOrderedByNumberAndCandidatesComeFirst(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		a, b := rapid.IntRange(0, 300).Draw(t, "a"), rapid.IntRange(0, 300).Draw(t, "b")
		if compareVersions(fmt.Sprintf("6.%d.1-1", a), fmt.Sprintf("6.%d.1-1", b)) != cmp.Compare(a, b) ||
			compareVersions(fmt.Sprintf("7.3~rc%d-1", a), fmt.Sprintf("7.3-%d", b)) >= 0 ||
			compareVersions(fmt.Sprintf("7.3.4-1~bpo%d", a), "7.3.4-1") >= 0 {
			t.Fatal("wrong order")
		}
	})
}

func FuzzControlFile(f *testing.F) {
	f.Add(splitDebian("7.3.4-amd64", "7.3.4-1")[1].control())
	f.Add(ubuntu("linux-image-generic", "6.8")[4].control())
	f.Fuzz(func(t *testing.T, control string) {
		for _, fields := range parseStanzas(control) {
			for _, d := range slices.Concat(packageOf(fields).parts...) {
				if d.name == "" || !strings.Contains(control, d.name) {
					t.Fatalf("got %+v", d)
				}
			}
		}
	})
}
