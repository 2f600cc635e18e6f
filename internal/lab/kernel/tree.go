package kernel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const imageInTree = "arch/x86/boot/bzImage"

// buildTree boots what the user has built, with its modules, without installing anything.
func (s Store) buildTree(ctx context.Context, tree string) (Kernel, error) {
	if !exists(filepath.Join(tree, imageInTree)) {
		return Kernel{}, fmt.Errorf("%s has no %s: build it, or run \"rdmascope lab kernel build --source %s\" and use \"--kernel debug\"",
			tree, imageInTree, tree)
	}
	kernel, err := readImage(filepath.Join(tree, imageInTree))
	if err != nil {
		return Kernel{}, err
	}
	kernel.Origin = tree
	if text, err := os.ReadFile(filepath.Join(tree, ".config")); err == nil && kernel.Config == nil {
		kernel.Config = ParseConfig(string(text))
	}
	if modules := builtModules(tree); len(modules) > 0 {
		kernel.ModuleRoot, err = s.indexModules(ctx, kernel.Release, tree, modules)
	}
	return kernel, err
}

func builtModules(tree string) (files []string) {
	order, _ := os.ReadFile(filepath.Join(tree, "modules.order")) // absent without CONFIG_MODULES
	for file := range strings.FieldsSeq(string(order)) {
		file = strings.TrimSuffix(file, filepath.Ext(file)) + ".ko" // newer kernels list the .o
		if filepath.IsLocal(file) && exists(filepath.Join(tree, file)) {
			files = append(files, file)
		}
	}
	return files
}

// indexModules returns a Kernel.ModuleRoot with links to modules in the user's folder, and depmod's index of them. It is
// made again whenever a module has changed.
func (s Store) indexModules(ctx context.Context, release, from string, modules []string) (string, error) {
	var stamp strings.Builder
	for _, file := range modules {
		info, err := os.Stat(filepath.Join(from, file))
		if err != nil {
			return "", err
		}
		fmt.Fprintln(&stamp, file, info.Size(), info.ModTime().UnixNano())
	}
	check := func(root string) error { return checkModules(Kernel{ModuleRoot: root, Release: release}.ModuleDir()) }
	return s.cached(ctx, folder{name: "modules/" + digest(from, release, stamp.String()), check: check, fill: func(root string) error {
		dir := Kernel{ModuleRoot: root, Release: release}.ModuleDir()
		for _, file := range append(modules, "modules.order", "modules.builtin", "modules.builtin.modinfo") {
			link := filepath.Join(dir, file)
			if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
				return err
			}
			if err := os.Symlink(filepath.Join(from, file), link); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		_, err := depmod.Output(ctx, "", "-b", root, release)
		return err
	}})
}
