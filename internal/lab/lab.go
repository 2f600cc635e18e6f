package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"rdmascope/internal/lab/wire"
)

// Start boots a guest.
func Start(ctx context.Context, config Config) (*Guest, error) {
	if err := errors.Join(CheckHost(), config.Kernel.Meets(config.Needs())); err != nil {
		return nil, err
	}
	setup, err := config.setup()
	if err != nil {
		return nil, err
	}
	modules, err := config.Kernel.Modules(config.modules())
	if err != nil {
		return nil, err
	}
	initramfs, err := writeInitramfs(ctx, config, modules, setup)
	if err != nil {
		return nil, err
	}
	defer initramfs.Close()
	return bootGuest(ctx, config, initramfs, setup)
}

func (c Config) setup() (wire.Setup, error) {
	setup := wire.Setup{
		Hostname:   "lab1",
		ModuleRoot: c.Kernel.ModuleRoot,
		Driver:     string(c.Driver),
		Addresses:  []netip.Prefix{netip.MustParsePrefix("192.0.2.1/24"), netip.MustParsePrefix("2001:db8::1/64")},
		// These name places that are read-only or absent in the guest.
		Env: slices.DeleteFunc(slices.Clone(c.Env), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return slices.Contains([]string{"TMPDIR", "XDG_RUNTIME_DIR", "TMUX"}, name)
		}),
	}
	for i, dir := range append([]string{c.Dir}, c.Writable...) {
		dir, err := filepath.Abs(dir)
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return wire.Setup{}, err
		}
		if slices.Contains([]string{"/", "/dev", "/proc", "/sys", "/run"}, dir) {
			return wire.Setup{}, fmt.Errorf("%s cannot be the guest's writable folder: start the lab in another", dir)
		}
		setup.Writable = append(setup.Writable, wire.Share{Tag: fmt.Sprint("share", i), Path: dir})
	}
	setup.Dir = setup.Writable[0].Path
	// A parent is mounted before what lies in it.
	slices.SortFunc(setup.Writable, func(a, b wire.Share) int { return strings.Compare(a.Path, b.Path) })
	return setup, nil
}
