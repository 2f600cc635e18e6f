package kernel

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/sys/unix"
)

// Kernel is ready to boot.
type Kernel struct {
	Image string
	// ELF, if set, is Image decompressed, with an entry point for QEMU.
	ELF     string
	Release string
	// Origin says where it came from, for people.
	Origin string
	// Config is nil if the configuration is unknown.
	Config Config
	// ModuleRoot holds lib/modules/RELEASE. It is empty if there are no modules.
	ModuleRoot string
}

// Store is the user's cache of kernels.
type Store struct {
	Dir      string
	Progress io.Writer
}

// OpenStore returns the store under $XDG_CACHE_HOME.
func OpenStore(progress io.Writer) (Store, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return Store{}, fmt.Errorf("no place to keep kernels: %w", err)
	}
	return Store{Dir: filepath.Join(cache, "rdmascope"), Progress: progress}, nil
}

// Find resolves what --kernel takes. An empty spec is the host's kernel if it meets needs, else the distribution's.
func (s Store) Find(ctx context.Context, spec string, needs []Need) (Kernel, error) {
	kernel, err := s.resolve(ctx, spec, needs)
	if err != nil {
		return Kernel{}, err
	}
	return kernel, kernel.Meets(needs)
}

func (s Store) resolve(ctx context.Context, spec string, needs []Need) (Kernel, error) {
	if spec == "" {
		if host, err := hostKernel(); err == nil && host.Config != nil && host.Meets(needs) == nil {
			return host, nil
		}
		return s.distribution(ctx, "")
	}
	if spec == "debug" {
		return s.debug(ctx)
	}
	if isVersion(spec) || spec == Latest {
		return s.distribution(ctx, spec)
	}
	path, err := filepath.Abs(spec)
	if err != nil {
		return Kernel{}, err
	}
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return s.userFolder(ctx, path)
	case IsPackage(spec):
		paths, err := packagePaths(spec)
		if err != nil {
			return Kernel{}, err
		}
		return s.packageFiles(ctx, paths)
	case err != nil:
		return Kernel{}, fmt.Errorf(`--kernel takes a version such as 6.12, "latest", "debug", a bzImage, a build tree, a folder, or .deb or .rpm files: %w`, err)
	case filepath.Base(path) == "vmlinuz" && exists(filepath.Join(filepath.Dir(path), "modules.order")): // in lib/modules/RELEASE
		return s.userFolder(ctx, filepath.Dir(path))
	}
	return installedImage(path)
}

func isVersion(spec string) bool { return regexp.MustCompile(`^\d+\.\d+$`).MatchString(spec) }

func hostKernel() (Kernel, error) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return Kernel{}, err
	}
	kernel, err := installedImage("/boot/vmlinuz-" + unix.ByteSliceToString(name.Release[:]))
	kernel.Origin = "this host's"
	return kernel, err
}

// installedImage takes a bzImage alone or, as ROOT/boot/vmlinuz-RELEASE, with the configuration and modules of its package.
func installedImage(path string) (Kernel, error) {
	kernel, err := readImage(path)
	if err != nil {
		return Kernel{}, err
	}
	boot := filepath.Dir(path)
	if text, err := os.ReadFile(filepath.Join(boot, "config-"+kernel.Release)); err == nil {
		kernel.Config = ParseConfig(string(text))
		kernel.ModuleRoot = filepath.Dir(boot)
		if !exists(kernel.ModuleDir()) {
			kernel.ModuleRoot = ""
		}
	}
	return kernel, nil
}

// ModuleDir is where the modules are.
func (k Kernel) ModuleDir() string { return filepath.Join(k.ModuleRoot, "lib/modules", k.Release) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (s Store) sayf(format string, args ...any) {
	fmt.Fprintf(s.Progress, "lab: "+format+"\n", args...)
}
