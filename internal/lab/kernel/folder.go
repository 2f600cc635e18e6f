package kernel

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// layout is where a folder has the files of a kernel.
type layout struct {
	kernel Kernel
	// config and modules are empty if there are none. modules is the folder that would be lib/modules/RELEASE.
	config, modules string
}

// findLayout looks where distributions and "make install" put a kernel, and where people put one by hand.
func findLayout(dir string) (found layout, ok bool, err error) {
	var releases []string
	for _, pattern := range []string{"vmlinuz*", "bzImage*", "boot/vmlinuz*", "lib/modules/*/vmlinuz", "usr/lib/modules/*/vmlinuz"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			kernel, unreadable := readImage(filepath.Join(dir, name))
			switch {
			case unreadable != nil: // it may be a signature, or a link to a kernel that is gone
				err = unreadable
			case !slices.Contains(releases, kernel.Release):
				releases, found.kernel = append(releases, kernel.Release), kernel
			}
		}
	}
	if len(releases) == 0 {
		return layout{}, false, err
	}
	if len(releases) > 1 {
		return layout{}, false, fmt.Errorf("there are several kernels (%s): give one of them", strings.Join(releases, ", "))
	}
	release, beside := found.kernel.Release, filepath.Dir(found.kernel.Image)
	if !filepath.IsLocal(release) || strings.Contains(release, "/") {
		return layout{}, false, fmt.Errorf("%s calls itself %q, which is not a kernel release", found.kernel.Image, release)
	}
	found.modules = findModules(dir, release)
	for _, place := range []string{beside, dir, dir + "/boot", dir + "/lib/modules/" + release, dir + "/usr/lib/modules/" + release} {
		for _, name := range []string{"config-" + release, "config", ".config"} {
			if info, err := os.Stat(filepath.Join(place, name)); found.config == "" && err == nil && info.Mode().IsRegular() && info.Size() <= maxConfigSize {
				found.config = filepath.Join(place, name)
			}
		}
	}
	return found, true, nil
}

func findModules(dir, release string) string {
	places := []string{"lib/modules/" + release, "usr/lib/modules/" + release, "modules/lib/modules/" + release, "modules/" + release, release}
	// A folder that is not named after the release counts only if it does not hold those of other kernels.
	for _, place := range []string{"modules", "."} {
		if loose, _ := fs.Glob(os.DirFS(dir), filepath.Join(place, "*.ko*")); len(loose) > 0 || exists(filepath.Join(dir, place, "kernel")) {
			places = append(places, place)
		}
	}
	for _, place := range places {
		if path := filepath.Join(dir, place); len(modulesIn(path)) > 0 {
			return path
		}
	}
	return ""
}

// modulesIn lists the modules under dir, without following links to folders such as "build".
func modulesIn(dir string) []string {
	var files []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if _, suffix, isModule := strings.Cut(filepath.Base(name), ".ko"); err == nil && isModule && !entry.IsDir() && slices.Contains([]string{"", ".xz", ".gz", ".zst"}, suffix) {
			files = append(files, name)
		}
		return nil // an unreadable folder has none
	})
	return files
}

// userFolder boots a build tree, a kernel with its modules, or the packages in a folder. It writes nothing there.
func (s Store) userFolder(ctx context.Context, dir string) (Kernel, error) {
	if exists(filepath.Join(dir, imageInTree)) || exists(filepath.Join(dir, "Kbuild")) {
		return s.buildTree(ctx, dir)
	}
	found, ok, err := findLayout(dir)
	if err != nil {
		return Kernel{}, fmt.Errorf("--kernel %s: %w", dir, err)
	}
	if ok {
		found.kernel.Origin = dir
		return s.laidOut(ctx, found)
	}
	var packages []string
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if IsPackage(entry.Name()) {
			packages = append(packages, filepath.Join(dir, entry.Name()))
		}
	}
	switch {
	case err != nil:
		return Kernel{}, err
	case len(packages) > 0:
		return s.packageFiles(ctx, packages)
	}
	return Kernel{}, fmt.Errorf("%s has no %s, vmlinuz, .deb or .rpm: give a build tree, or a folder with a kernel and its modules", dir, imageInTree)
}

func (s Store) laidOut(ctx context.Context, found layout) (Kernel, error) {
	kernel := found.kernel
	if text, err := os.ReadFile(found.config); err == nil && kernel.Config == nil {
		kernel.Config = ParseConfig(string(text))
	}
	if found.modules == "" {
		return kernel, nil
	}
	if root, ok := strings.CutSuffix(found.modules, "/lib/modules/"+kernel.Release); ok && exists(filepath.Join(found.modules, "modules.dep")) {
		kernel.ModuleRoot = filepath.Clean(root + "/")
		return kernel, nil
	}
	var err error
	kernel.ModuleRoot, err = s.indexModules(ctx, kernel.Release, found.modules, modulesIn(found.modules))
	return kernel, err
}
