package kernel

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rdmascope/internal/lab/hosttool"
)

var (
	dpkgDeb = hosttool.Tool{Program: "dpkg-deb", Package: "dpkg"}
	depmod  = hosttool.Tool{Program: "depmod", Package: "kmod"}
)

// IsPackage reports whether a path is named like a package, of which --kernel takes several.
func IsPackage(path string) bool {
	return strings.HasSuffix(path, ".deb") || strings.HasSuffix(path, ".rpm")
}

// packagePaths expands a list of packages with commas between them, each a path or a pattern.
func packagePaths(spec string) ([]string, error) {
	patterns := []string{spec}
	if !exists(spec) {
		patterns = strings.Split(spec, ",")
	}
	var paths []string
	for _, pattern := range patterns {
		if !IsPackage(pattern) {
			return nil, fmt.Errorf("%q is not a .deb or an .rpm, and only packages can be combined in --kernel", pattern)
		}
		matches := []string{pattern}
		if !exists(pattern) {
			matches, _ = filepath.Glob(pattern) // a malformed pattern matches nothing
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("--kernel %s: %w", pattern, fs.ErrNotExist)
		}
		paths = append(paths, matches...)
	}
	return paths, nil
}

// packageFiles unpacks the user's packages as one kernel.
func (s Store) packageFiles(ctx context.Context, given []string) (Kernel, error) {
	paths := make([]string, len(given))
	for i, path := range given {
		var err error
		if paths[i], err = filepath.Abs(path); err != nil {
			return Kernel{}, err
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return Kernel{}, fmt.Errorf("%s is not a package, which is a regular file", path)
		}
	}
	origin := paths[0]
	paths, missing, err := withPartsBeside(ctx, paths)
	if err != nil {
		return Kernel{}, err
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(paths) > 1 {
		origin += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	var identity []string
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return Kernel{}, err
		}
		identity = append(identity, path, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
	}
	fill := func(dir string) error { return s.unpackKernel(ctx, paths, missing, dir) }
	dir, err := s.cached(ctx, folder{name: "kernels/deb-" + digest(identity...), check: checkPackage, fill: fill})
	if err != nil {
		return Kernel{}, err
	}
	return unpacked(dir, origin)
}

// withPartsBeside adds the .deb files that the given ones depend on for their kernel, if they lie in the same folders.
// missing names those that do not.
func withPartsBeside(ctx context.Context, given []string) (paths, missing []string, err error) {
	var roots []debPackage
	for _, path := range given {
		if strings.HasSuffix(path, ".deb") {
			p, err := readControl(ctx, path)
			if err != nil {
				return nil, nil, err
			}
			roots = append(roots, p)
		}
	}
	paths = slices.Clone(given)
	_, missing = withParts(roots, func(d dependency) (debPackage, bool) {
		for _, neighbour := range given {
			for _, path := range filesOfPackage(filepath.Dir(neighbour), d.name) {
				if p, err := readControl(ctx, path); err == nil && p.satisfies(d) {
					paths = append(paths, path)
					return p, true
				}
			}
		}
		return debPackage{}, false
	})
	slices.Sort(missing)
	return paths, slices.Compact(missing), nil
}

func readControl(ctx context.Context, deb string) (debPackage, error) {
	out, err := dpkgDeb.Output(ctx, "", "--field", deb)
	if stanzas := parseStanzas(out); len(stanzas) > 0 {
		return packageOf(stanzas[0]), nil
	}
	if err != nil {
		return debPackage{}, err
	}
	return debPackage{}, fmt.Errorf("%s has an empty control file", deb)
}

// unpackKernel fills dir with boot/vmlinuz-RELEASE, boot/config-RELEASE and lib/modules/RELEASE, wherever the packages
// have them. missing names dependencies that are not among them.
func (s Store) unpackKernel(ctx context.Context, packages, missing []string, dir string) error {
	var names []string
	for _, path := range packages {
		names = append(names, filepath.Base(path))
		s.sayf("unpacking %s", filepath.Base(path))
		if err := extractPackage(ctx, path, dir); err != nil {
			return fmt.Errorf("unpack %s: %w", path, err)
		}
	}
	incomplete := func(lacks string) error {
		advice := "give all the packages of the kernel, with commas between them"
		if len(missing) > 0 {
			advice = "put " + strings.Join(missing, ", ") + " in the same folder, or " + advice
		}
		return fmt.Errorf("there is no %s in %s: %s", lacks, strings.Join(names, ", "), advice)
	}
	found, ok, err := findLayout(dir)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %s", strings.Join(names, ", "), strings.ReplaceAll(err.Error(), dir+"/", ""))
	case !ok:
		return incomplete("vmlinuz")
	case found.modules == "" && (len(missing) > 0 || found.config == "" && found.kernel.Config == nil):
		return incomplete("module for Linux " + found.kernel.Release)
	}
	if err := os.MkdirAll(filepath.Join(dir, "boot"), 0o755); err != nil {
		return err
	}
	for prefix, path := range map[string]string{"vmlinuz-": found.kernel.Image, "config-": found.config} {
		if path == "" {
			continue
		}
		if err := os.Rename(path, filepath.Join(dir, "boot", prefix+found.kernel.Release)); err != nil {
			return err
		}
	}
	if found.modules == "" {
		return os.RemoveAll(filepath.Join(dir, "lib"))
	}
	_, err = depmod.Output(ctx, "", "-b", dir, found.kernel.Release)
	return err
}

func packagedImage(dir string) (path string, found bool) {
	if images, _ := fs.Glob(os.DirFS(dir), "boot/vmlinuz-*"); len(images) > 0 {
		return filepath.Join(dir, images[0]), true
	}
	return "", false
}

// unpacked reads a folder that unpackKernel filled.
func unpacked(dir, origin string) (Kernel, error) {
	image, found := packagedImage(dir)
	if !found {
		return Kernel{}, fmt.Errorf("%s is missing", filepath.Join(dir, "boot/vmlinuz-*"))
	}
	kernel, err := installedImage(image)
	kernel.Origin = origin
	return kernel, err
}
