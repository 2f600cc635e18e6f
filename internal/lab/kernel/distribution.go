package kernel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"rdmascope/internal/lab/hosttool"
)

// Latest stands for the newest released kernel that can be fetched.
const Latest = "latest"

// latestLasts is how long the meaning of Latest is kept before the mirror is asked again.
const latestLasts = 24 * time.Hour

const standardSeries = "6.12"

var tarTool = hosttool.Tool{Program: "tar", Package: "tar"}

// distribution returns the distribution's kernel of a series such as 6.12, its Latest, or for "" its default one.
func (s Store) distribution(ctx context.Context, series string) (Kernel, error) {
	packages := &archive{store: s}
	defer packages.close()
	var err error
	switch series {
	case "":
		series, err = s.defaultSeries(ctx, packages)
	case Latest:
		series, err = s.latestSeries(ctx, "kernels", packages, kernelsIn)
	}
	if err != nil {
		return Kernel{}, err
	}
	name := "kernels/" + series
	dir, err := s.cached(ctx, folder{name: name, check: checkPackage, fill: func(dir string) error {
		found, err := packages.find(ctx, kernelsIn, "kernel", series)
		if err != nil {
			return err
		}
		files, err := found.download(ctx)
		if err != nil {
			return err
		}
		return s.unpackKernel(ctx, files, nil, dir)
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

// linkedSeries reads a link to a cached series. It returns "" if that has not been fetched.
func (s Store) linkedSeries(name string) string {
	link := filepath.Join(s.Dir, name)
	if series, err := os.Readlink(link); err == nil && isVersion(series) && exists(link) {
		return series
	}
	return ""
}

const defaultLink = "kernels/distribution"

// defaultSeries asks apt only until the default kernel has been fetched.
func (s Store) defaultSeries(ctx context.Context, packages *archive) (string, error) {
	if series := s.linkedSeries(defaultLink); series != "" {
		return series, nil
	}
	series, err := packages.defaultSeries(ctx)
	if err != nil {
		return "", err
	}
	return series, relink(filepath.Join(s.Dir, defaultLink), series)
}

// latestSeries resolves Latest through a link in a folder of the cache. Once that is old it asks apt again, and keeps
// the cached series if apt cannot be reached or knows no later one.
func (s Store) latestSeries(ctx context.Context, folder string, packages *archive, kind func(stock) []offer) (string, error) {
	link := filepath.Join(s.Dir, folder, Latest)
	cached := s.linkedSeries(folder + "/" + Latest)
	if info, err := os.Lstat(link); cached != "" && err == nil && time.Since(info.ModTime()) < latestLasts {
		return cached, nil
	}
	series, err := packages.latest(ctx, kind)
	switch {
	case ctx.Err() != nil || err != nil && cached == "" && s.newestCached(folder) == "":
		return "", errors.Join(err, ctx.Err())
	case err != nil && cached == "":
		series = s.newestCached(folder)
		s.sayf("taking %s, the latest in the cache, as the mirror could not be asked: %v", series, err)
		return series, nil
	case err != nil:
		s.sayf("keeping %s as the latest, as the mirror could not be asked: %v", cached, err)
		series = cached
	case compareVersions(series, cached) < 0:
		series = cached
	}
	_ = relink(link, series) // with a read-only cache, apt is asked each time
	return series, nil
}

// cachedSeries lists the series in a folder of the cache.
func (s Store) cachedSeries(folder string) []string {
	var series []string
	entries, _ := os.ReadDir(filepath.Join(s.Dir, folder)) // absent until the first fetch
	for _, entry := range entries {
		if isVersion(entry.Name()) {
			series = append(series, entry.Name())
		}
	}
	return series
}

func (s Store) newestCached(folder string) (newest string) {
	for _, series := range s.cachedSeries(folder) {
		if compareVersions(series, newest) > 0 {
			newest = series
		}
	}
	return newest
}

// DistributionSource returns the unpacked source of the standard debug kernel: 6.12 where the host's apt sources offer
// it, else their newest.
func (s Store) DistributionSource(ctx context.Context) (string, error) {
	packages := &archive{store: s}
	defer packages.close()
	return s.source(ctx, "debian", func() (offer, error) {
		if err := packages.openHost(ctx); err != nil {
			return offer{}, err
		}
		offers := packages.hostStock.sources
		if found, ok := ofSeries(offers, standardSeries); ok {
			return found, nil
		}
		if len(offers) == 0 {
			return offer{}, errors.New("the distribution offers no linux-source package: give a tree with --source")
		}
		return offers[len(offers)-1], nil
	})
}

// seriesSource returns the unpacked source of a series such as 7.3.
func (s Store) seriesSource(ctx context.Context, packages *archive, series string) (string, error) {
	return s.source(ctx, series, func() (offer, error) { return packages.find(ctx, sourcesIn, "source of Linux", series) })
}

func (s Store) source(ctx context.Context, name string, choose func() (offer, error)) (string, error) {
	check := func(dir string) error {
		return requireFiles(dir, "Makefile", "Kbuild", "Kconfig", "drivers/infiniband/Kconfig")
	}
	return s.cached(ctx, folder{name: "source/" + name, check: check, fill: func(dir string) error {
		found, err := choose()
		if err != nil {
			return err
		}
		deb, err := found.apt.download(ctx, found.root())
		if err != nil {
			return err
		}
		s.sayf("unpacking %s", filepath.Base(deb))
		if _, err := dpkgDeb.Output(ctx, found.apt.dir, "-x", deb, "."); err != nil {
			return err
		}
		// Ubuntu has a link in this place, to a file in a folder.
		tarballs, _ := fs.Glob(os.DirFS(found.apt.dir), "usr/src/"+found.root().name+".tar.*")
		if len(tarballs) == 0 {
			return fmt.Errorf("%s holds no tarball in usr/src: give a tree with --source", strings.TrimSuffix(filepath.Base(deb), ".deb"))
		}
		_, err = tarTool.Output(ctx, dir, "--strip-components=1", "--no-same-owner", "-xf", filepath.Join(found.apt.dir, tarballs[0]))
		return err
	}})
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
