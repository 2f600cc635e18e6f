// Package saved opens what --from names: a dump, or a folder that holds a sys/ tree.
package saved

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"rdmascope/internal/collect"
	"rdmascope/internal/input/dumpfile"
	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/snapshot"
)

// Load reads a folder as options says, or the selection of a dump; "-" is a dump on standard input.
// Either way, the devices that options excludes are not in the result.
func Load(ctx context.Context, name string, options collect.Options, selection dumpfile.Selection) (*snapshot.Snapshot, error) {
	s, err := load(ctx, name, options, selection)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

func load(ctx context.Context, name string, options collect.Options, selection dumpfile.Selection) (*snapshot.Snapshot, error) {
	file := os.Stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, errors.Unwrap(err)
		}
		defer file.Close()
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return loadFolder(ctx, name, options)
	}
	s, err := dumpfile.Read(file, selection)
	if err == nil {
		exclude(s, options)
	}
	return s, err
}

func exclude(s *snapshot.Snapshot, options collect.Options) {
	s.Devices = slices.DeleteFunc(s.Devices, func(d *snapshot.Device) bool {
		if !options.Excludes(d.Name) {
			return false
		}
		s.Scope.Excluded = append(s.Scope.Excluded, d.Name)
		s.Sources = slices.DeleteFunc(s.Sources, func(source snapshot.Source) bool { return source.Subject == d.Name })
		for _, sample := range s.Samples {
			delete(sample.Devices, d.Name)
		}
		return true
	})
}

func loadFolder(ctx context.Context, name string, options collect.Options) (*snapshot.Snapshot, error) {
	root, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	top := pseudofs.Within(root)
	// An archive often unpacks into a folder of its own.
	switch inner := top.Glob("*/sys/class"); {
	case top.Has("sys"):
		return collect.Folder(top, top.Sub("sys"), options).Collect(ctx)
	case top.Has("class/infiniband"):
		return collect.Folder(top, top, options).Collect(ctx)
	case len(inner) == 1:
		sys := path.Dir(inner[0])
		return collect.Folder(top.Sub(path.Dir(sys)), top.Sub(sys), options).Collect(ctx)
	case len(inner) > 1:
		return nil, fmt.Errorf("it holds %d folders with a sys/ tree: name one", len(inner))
	case top.Has("manifest.json"):
		return nil, errors.New("this looks like an unpacked dump: name the .tar.gz file itself")
	}
	return nil, errors.New("the folder holds no sys/ tree")
}
