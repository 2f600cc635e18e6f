package kernel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	dpkgDeb  = hosttool.Tool{Program: "dpkg-deb", Package: "dpkg"}
	depmod   = hosttool.Tool{Program: "depmod", Package: "kmod"}
	tar      = hosttool.Tool{Program: "tar", Package: "tar"}
)

// distribution returns the distribution's kernel of a version such as 6.12, or its default one.
func (s Store) distribution(ctx context.Context, version string) (Kernel, error) {
	packages := &lazyApt{store: s}
	defer packages.close()
	if version == "" {
		var err error
		if version, err = s.defaultVersion(ctx, packages); err != nil {
			return Kernel{}, err
		}
	}
	name := "kernels/" + version
	dir, err := s.cached(ctx, folder{name: name, check: checkPackage, fill: func(dir string) error {
		images, err := packages.kernelImages(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(images, func(image aptImage) bool { return image.version == version })
		if i < 0 {
			return fmt.Errorf("the distribution offers no kernel %s, only %s: give one of those, or a .deb", version, versionsOf(images))
		}
		deb, err := packages.apt.download(ctx, images[i].name)
		if err != nil {
			return err
		}
		return s.unpackKernel(ctx, deb, dir)
	}})
	if err != nil {
		return Kernel{}, err
	}
	kernel, err := unpacked(dir, "the distribution's")
	if err == nil {
		kernel.ELF = s.decompressed(ctx, kernel, name+"/"+elfFolder)
	}
	return kernel, err
}

// defaultVersion asks apt only until the default kernel has been fetched.
func (s Store) defaultVersion(ctx context.Context, packages *lazyApt) (string, error) {
	link := filepath.Join(s.Dir, "kernels/distribution")
	if version, err := os.Readlink(link); err == nil && isVersion(version) && exists(link) {
		return version, nil
	}
	images, err := packages.kernelImages(ctx)
	if err != nil {
		return "", err
	}
	return images[0].version, relink(link, images[0].version)
}

// lazyApt fetches the package lists when they are first needed, and only once.
type lazyApt struct {
	store  Store
	apt    *apt
	images []aptImage
}

func (l *lazyApt) kernelImages(ctx context.Context) ([]aptImage, error) {
	if l.images != nil {
		return l.images, nil
	}
	opened, err := l.store.openApt(ctx)
	if err != nil {
		return nil, err
	}
	l.apt = &opened
	l.images, err = opened.kernelImages(ctx)
	return l.images, err
}

func (l *lazyApt) close() {
	if l.apt != nil {
		l.apt.close()
	}
}

func (s Store) debFile(ctx context.Context, deb string, info fs.FileInfo) (Kernel, error) {
	name := "kernels/deb-" + digest(deb, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
	dir, err := s.cached(ctx, folder{name: name, check: checkPackage, fill: func(dir string) error { return s.unpackKernel(ctx, deb, dir) }})
	if err != nil {
		return Kernel{}, err
	}
	return unpacked(dir, deb)
}

func (s Store) unpackKernel(ctx context.Context, deb, dir string) error {
	s.sayf("unpacking %s", filepath.Base(deb))
	if _, err := dpkgDeb.Output(ctx, "", "-x", deb, dir); err != nil {
		return err
	}
	if exists(filepath.Join(dir, "usr/lib/modules")) && !exists(filepath.Join(dir, "lib")) {
		if err := os.Symlink("usr/lib", filepath.Join(dir, "lib")); err != nil {
			return err
		}
	}
	kernel, err := unpacked(dir, deb)
	if err == nil && kernel.ModuleRoot != "" {
		_, err = depmod.Output(ctx, "", "-b", dir, kernel.Release)
	}
	return err
}

func packagedImage(dir string) (path string, found bool) {
	entries, _ := os.ReadDir(filepath.Join(dir, "boot")) // the caller reports that there is no image
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "vmlinuz-") {
			return filepath.Join(dir, "boot", entry.Name()), true
		}
	}
	return "", false
}

func unpacked(dir, origin string) (Kernel, error) {
	image, found := packagedImage(dir)
	if !found {
		return Kernel{}, fmt.Errorf("%s holds no boot/vmlinuz: give a linux-image package with a version in its name", origin)
	}
	kernel, err := installedImage(image)
	kernel.Origin = origin
	return kernel, err
}

// DistributionSource returns the unpacked source that the debug kernel is built from: 6.12 where offered, else the newest.
func (s Store) DistributionSource(ctx context.Context) (string, error) {
	check := func(dir string) error {
		return requireFiles(dir, "Makefile", "Kbuild", "Kconfig", "drivers/infiniband/Kconfig")
	}
	return s.cached(ctx, folder{name: "source/debian", check: check, fill: func(dir string) error {
		apt, err := s.openApt(ctx)
		if err != nil {
			return err
		}
		defer apt.close()
		names, err := apt.names(ctx, `^linux-source-\d+\.\d+$`)
		if err != nil {
			return err
		}
		if len(names) == 0 {
			return errors.New("the distribution offers no linux-source package: give a tree with --source")
		}
		name := "linux-source-6.12"
		if !slices.Contains(names, name) {
			name = names[len(names)-1]
		}
		deb, err := apt.download(ctx, name)
		if err != nil {
			return err
		}
		s.sayf("unpacking %s", filepath.Base(deb))
		if _, err := dpkgDeb.Output(ctx, apt.dir, "-x", deb, "."); err != nil {
			return err
		}
		_, err = tar.Output(ctx, dir, "--strip-components=1", "--no-same-owner", "-xf", filepath.Join(apt.dir, "usr/src", name+".tar.xz"))
		return err
	}})
}

// apt works on package lists of its own, since an ordinary user cannot refresh the system's.
type apt struct {
	store Store
	dir   string
}

func (s Store) openApt(ctx context.Context) (apt, error) {
	if _, err := aptGet.Path(); err != nil {
		return apt{}, errors.New("kernels are fetched with apt, which this host lacks: give --kernel a bzImage or a build tree, or \"lab kernel build\" a --source")
	}
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return apt{}, err
	}
	dir, err := os.MkdirTemp(s.Dir, "apt-")
	if err != nil {
		return apt{}, err
	}
	a := apt{store: s, dir: dir}
	s.sayf("reading the distribution's package lists")
	if err = errors.Join(os.MkdirAll(dir+"/lists/partial", 0o755), os.MkdirAll(dir+"/archives/partial", 0o755)); err == nil {
		// Ignore an unreachable source as long as another one gave a list.
		_, failure := a.run(ctx, aptGet, "update")
		if lists, _ := filepath.Glob(dir + "/lists/*Packages*"); len(lists) == 0 {
			err = errors.Join(errors.New("no package list could be fetched: check the network and apt's sources"), failure)
		}
	}
	if err != nil {
		a.close()
	}
	return a, err
}

func (a apt) close() { _ = os.RemoveAll(a.dir) }

func (a apt) run(ctx context.Context, tool hosttool.Tool, args ...string) (string, error) {
	private := []string{
		"-o", "Dir::State::Lists=" + a.dir + "/lists", "-o", "Dir::Cache=" + a.dir,
		"-o", "Dir::Cache::pkgcache=pkgcache.bin", "-o", "Dir::Cache::srcpkgcache=srcpkgcache.bin",
		"-o", "Acquire::Languages=none", "-o", "APT::Sandbox::User=root",
	}
	return tool.Output(ctx, a.dir, append(private, args...)...)
}

// names lists matching packages, the highest version last.
func (a apt) names(ctx context.Context, pattern string) ([]string, error) {
	out, err := a.run(ctx, aptCache, "pkgnames", "linux-")
	wanted := regexp.MustCompile(pattern)
	names := slices.DeleteFunc(strings.Fields(out), func(name string) bool { return !wanted.MatchString(name) })
	digits := regexp.MustCompile(`\d+`)
	padded := func(name string) string {
		return digits.ReplaceAllStringFunc(name, func(n string) string { return fmt.Sprintf("%08s", n) })
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(padded(a), padded(b)) })
	return names, err
}

type aptImage struct{ name, version string }

// kernelImages lists the packages that the kernel meta-packages stand for, the default one first.
func (a apt) kernelImages(ctx context.Context) ([]aptImage, error) {
	versioned, err := a.names(ctx, `^linux-image-\d+\.\d+-amd64$`)
	if err != nil {
		return nil, err
	}
	var images []aptImage
	imageName := regexp.MustCompile(`linux-image-(\d+\.\d+)\.\d\S*`)
	for _, meta := range append([]string{"linux-image-amd64"}, versioned...) {
		out, _ := a.run(ctx, aptCache, "depends", meta) // reported below
		if match := imageName.FindStringSubmatch(out); match != nil {
			images = append(images, aptImage{name: match[0], version: match[1]})
		}
	}
	if len(images) == 0 {
		return nil, errors.New("apt does not offer Debian's package linux-image-amd64: give --kernel a bzImage, a build tree or a .deb")
	}
	return images, nil
}

func versionsOf(images []aptImage) string {
	var versions []string
	for _, image := range images {
		versions = append(versions, image.version)
	}
	return strings.Join(versions, ", ")
}

func (a apt) download(ctx context.Context, name string) (string, error) {
	a.store.sayf("fetching %s", name)
	if _, err := a.run(ctx, aptGet, "download", name); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(a.dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".deb") {
			return filepath.Join(a.dir, entry.Name()), nil
		}
	}
	return "", errors.Join(fmt.Errorf("apt-get did not download %s", name), err)
}

// relink points a symbolic link elsewhere in one step.
func relink(link, target string) error {
	draft := fmt.Sprintf("%s.%d", link, os.Getpid())
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	if err := os.Symlink(target, draft); err != nil {
		return err
	}
	return os.Rename(draft, link)
}
