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
	modules, stamp := builtModules(tree)
	if len(modules) == 0 {
		return kernel, nil
	}
	check := func(root string) error {
		return checkModules(Kernel{ModuleRoot: root, Release: kernel.Release}.ModuleDir())
	}
	// Links to the modules and an index of them, made again whenever a module has changed.
	kernel.ModuleRoot, err = s.cached(ctx, folder{name: "modules/" + digest(tree, kernel.Release, stamp), check: check, fill: func(root string) error {
		dir := Kernel{ModuleRoot: root, Release: kernel.Release}.ModuleDir()
		for _, file := range append(modules, "modules.order", "modules.builtin", "modules.builtin.modinfo") {
			link := filepath.Join(dir, file)
			if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
				return err
			}
			if err := os.Symlink(filepath.Join(tree, file), link); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		_, err := depmod.Output(ctx, "", "-b", root, kernel.Release)
		return err
	}})
	return kernel, err
}

func builtModules(tree string) (files []string, stamp string) {
	order, _ := os.ReadFile(filepath.Join(tree, "modules.order")) // absent without CONFIG_MODULES
	var state strings.Builder
	for file := range strings.FieldsSeq(string(order)) {
		file = strings.TrimSuffix(file, filepath.Ext(file)) + ".ko" // newer kernels list the .o
		if info, err := os.Stat(filepath.Join(tree, file)); err == nil && filepath.IsLocal(file) {
			files = append(files, file)
			fmt.Fprintln(&state, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return files, state.String()
}
