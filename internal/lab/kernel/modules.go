package kernel

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Module is a loadable module, decompressed.
type Module struct {
	Name  string
	Image []byte
}

// Modules returns the named modules and those they depend on, in the order to load them. Names that are not modules of
// this kernel are passed over: they may be built in.
func (k Kernel) Modules(names []string) ([]Module, error) {
	if k.ModuleRoot == "" {
		return nil, nil
	}
	index, err := os.ReadFile(filepath.Join(k.ModuleDir(), "modules.dep"))
	if err != nil {
		return nil, fmt.Errorf("%w: run \"depmod -b %s %s\"", err, k.ModuleRoot, k.Release)
	}
	var modules []Module
	for _, file := range loadOrder(string(index), names) {
		path := filepath.Join(k.ModuleDir(), file)
		image, err := readModule(path)
		if err != nil {
			return nil, fmt.Errorf("read the module %s: %w: install that kernel again or, if it is in the lab's cache, delete its folder there", path, err)
		}
		modules = append(modules, Module{Name: moduleName(file), Image: image})
	}
	return modules, nil
}

// loadOrder reads modules.dep, in which a line lists all that its module needs, the last to be loaded first.
func loadOrder(index string, names []string) []string {
	chains := map[string][]string{}
	for line := range strings.Lines(index) {
		file, needs, ok := strings.Cut(line, ":")
		if name := moduleName(file); ok && slices.Contains(names, name) {
			chains[name] = append([]string{file}, strings.Fields(needs)...)
		}
	}
	var order []string
	for _, name := range names {
		for _, file := range slices.Backward(chains[name]) {
			if !slices.Contains(order, file) {
				order = append(order, file)
			}
		}
	}
	return order
}

func moduleName(file string) string {
	name, _, _ := strings.Cut(filepath.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// readModule decompresses on the host, which is far quicker than an emulated guest.
func readModule(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var unpacked io.Reader
	switch filepath.Ext(path) {
	case ".xz":
		unpacked, err = xz.NewReader(bytes.NewReader(content))
	case ".gz":
		unpacked, err = gzip.NewReader(bytes.NewReader(content))
	case ".zst":
		unpacked, err = zstd.NewReader(bytes.NewReader(content), zstd.WithDecoderConcurrency(1))
	default:
		return content, nil
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(unpacked, maxImageSize))
}
