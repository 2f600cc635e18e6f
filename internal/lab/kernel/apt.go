package kernel

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rdmascope/internal/lab/hosttool"
)

var (
	aptGet   = hosttool.Tool{Program: "apt-get", Package: "apt"}
	aptCache = hosttool.Tool{Program: "apt-cache", Package: "apt"}
)

// aptSettings is read after the host's configuration. The hooks would refresh the host's own caches, and the status
// file would offer installed packages that no source has.
const aptSettings = `
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::State::Lists "DIR/lists";
Dir::State::status "/dev/null";
Dir::Cache "DIR";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "srcpkgcache.bin";
Acquire::Languages "none";
APT::Sandbox::User "root";
`

// ownSourcesSettings replaces the host's sources. No setting of the host may turn off their verification.
const ownSourcesSettings = `
Dir::Etc::SourceList "DIR/sources.list";
Dir::Etc::SourceParts "/dev/null";
APT::Default-Release "";
Acquire::AllowInsecureRepositories "false";
APT::Get::AllowUnauthenticated "false";
`

// apt works on package lists of its own, so it needs no root and leaves the host's lists alone.
type apt struct {
	store Store
	dir   string
	// indexes are the package lists that were fetched, and unread says why others were not.
	indexes []aptIndex
	unread  error
	// known holds the name of every package.
	known map[string]bool
}

// aptIndex is a fetched package list.
type aptIndex struct {
	// origin, label and suite are from the signed Release file.
	origin, label, suite string
	mirror               string
	// entry is FILE:NUMBER in the host's sources.
	entry string
}

// openApt fetches package lists: those of sources, in the format of sources.list, or the host's if that is empty.
func (s Store) openApt(ctx context.Context, sources string) (*apt, error) {
	if _, err := aptGet.Path(); err != nil {
		return nil, errors.New(`kernels are fetched with apt, which this host lacks: give --kernel a file or a folder, or "lab kernel build" a --source`)
	}
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(s.Dir, "apt-")
	if err != nil {
		return nil, err
	}
	a := &apt{store: s, dir: dir, known: map[string]bool{}}
	if err := a.update(ctx, sources); err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

func (a *apt) close() { _ = os.RemoveAll(a.dir) }

func (a *apt) update(ctx context.Context, sources string) error {
	settings := aptSettings
	if sources != "" {
		settings += ownSourcesSettings
	}
	if err := errors.Join(
		os.MkdirAll(a.dir+"/lists/partial", 0o755),
		os.MkdirAll(a.dir+"/archives/partial", 0o755),
		os.WriteFile(a.dir+"/apt.conf", []byte(strings.ReplaceAll(settings, "DIR", a.dir)), 0o600),
		os.WriteFile(a.dir+"/sources.list", []byte(sources), 0o600),
	); err != nil {
		return err
	}
	// One unreachable source does not stand in the way of the others.
	_, a.unread = a.run(ctx, aptGet, "-o", "APT::Update::Error-Mode=any", "update")
	if ctx.Err() != nil {
		return ctx.Err()
	}
	targets, err := a.run(ctx, aptGet, "indextargets", "Identifier: Packages")
	for _, fields := range parseStanzas(targets) {
		a.indexes = append(a.indexes, aptIndex{
			origin: fields["Origin"], label: fields["Label"], suite: fields["Suite"], mirror: fields["Repo-URI"], entry: fields["Sourcesentry"],
		})
	}
	if len(a.indexes) == 0 {
		return errors.Join(errors.New("no package list could be fetched: check the network and apt's sources"), a.unread, err)
	}
	names, err := a.run(ctx, aptCache, "pkgnames")
	for name := range strings.FieldsSeq(names) {
		a.known[name] = true
	}
	return err
}

func (a *apt) run(ctx context.Context, tool hosttool.Tool, args ...string) (string, error) {
	return tool.Output(ctx, a.dir, append([]string{"-c", a.dir + "/apt.conf"}, args...)...)
}

// names lists the packages that match.
func (a *apt) names(pattern string) []string {
	wanted := regexp.MustCompile(pattern)
	var names []string
	for name := range a.known {
		if wanted.MatchString(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// show describes every version of the named packages.
func (a *apt) show(ctx context.Context, names []string, flags ...string) ([]debPackage, error) {
	if len(names) == 0 {
		return nil, nil
	}
	out, err := a.run(ctx, aptCache, slices.Concat(flags, []string{"show"}, names)...)
	var packages []debPackage
	for _, fields := range parseStanzas(out) {
		packages = append(packages, packageOf(fields))
	}
	return packages, err
}

// suites maps NAME=VERSION to a suite that has it.
func (a *apt) suites(ctx context.Context, names []string) (map[string]string, error) {
	suites := map[string]string{}
	if len(names) == 0 {
		return suites, nil
	}
	out, err := a.run(ctx, aptCache, append([]string{"madison"}, names...)...)
	for line := range strings.Lines(out) {
		// NAME | VERSION | MIRROR SUITE/COMPONENT ARCHITECTURE Packages
		if words := strings.Fields(line); len(words) > 5 && words[len(words)-1] == "Packages" {
			suites[words[0]+"="+words[2]], _, _ = strings.Cut(words[5], "/")
		}
	}
	return suites, err
}

// download returns the package's file. apt compares it with the checksum in the signed list.
func (a *apt) download(ctx context.Context, p debPackage) (string, error) {
	a.store.sayf("fetching %s %s", p.name, p.version)
	if _, err := a.run(ctx, aptGet, "download", p.String()); err != nil {
		return "", err
	}
	if files := filesOfPackage(a.dir, p.name); len(files) > 0 {
		return files[0], nil
	}
	return "", fmt.Errorf("apt-get did not download %s", p.name)
}

// filesOfPackage finds NAME_VERSION_ARCHITECTURE.deb in a folder.
func filesOfPackage(dir, name string) []string {
	var files []string
	entries, _ := os.ReadDir(dir) // the caller reports that there is none
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+"_") && strings.HasSuffix(entry.Name(), ".deb") {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}
