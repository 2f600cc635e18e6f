package lab

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"rdmascope/internal/lab/wire"
)

// setup describes a node, counting from 1.
func (c Config) setup(node int) (wire.Setup, error) {
	setup := wire.Setup{
		Hostname:   fmt.Sprint("lab", node),
		ModuleRoot: c.Kernel.ModuleRoot,
		Driver:     c.linkType(),
		Device:     c.Device(),
		Addresses:  []netip.Prefix{netip.MustParsePrefix(fmt.Sprintf("192.0.2.%d/24", node)), netip.MustParsePrefix(fmt.Sprintf("2001:db8::%d/64", node))},
		// These name places that are read-only or absent in the guest.
		Env: slices.DeleteFunc(slices.Clone(c.Env), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return slices.Contains([]string{"TMPDIR", "XDG_RUNTIME_DIR", "TMUX"}, name)
		}),
	}
	if c.Nodes > 1 {
		for i, name := range []string{wire.Netdev, wire.StandbyNetdev}[:node] {
			setup.Adapters = append(setup.Adapters, wire.Adapter{Name: name, MAC: fmt.Sprintf("02:00:00:00:%02x:%02x", i, node)})
		}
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
