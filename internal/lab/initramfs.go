package lab

import (
	"bufio"
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"rdmascope/internal/lab/hosttool"
	"rdmascope/internal/lab/kernel"
	"rdmascope/internal/lab/wire"
)

// libraryDir holds the libraries that init itself is linked with.
const libraryDir = "/initlib"

// writeInitramfs returns an anonymous file, so that nothing is left however we end.
func writeInitramfs(ctx context.Context, config Config, modules []kernel.Module, setup wire.Setup) (*os.File, error) {
	programs, err := withLibraries(ctx, config.Binary)
	if err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("initramfs", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make the initial RAM disk: %w", err)
	}
	file := os.NewFile(uintptr(fd), "initramfs")
	archive := cpio{out: bufio.NewWriter(file), dirs: map[string]bool{"/": true}}
	for inGuest, onHost := range programs {
		content, failure := os.ReadFile(onHost)
		err = errors.Join(err, failure)
		archive.add(inGuest, unix.S_IFREG|0o755, content)
	}
	for _, module := range modules {
		name := "/modules/" + module.Name
		setup.Modules = append(setup.Modules, wire.Module{Path: name, Parameters: moduleParameters(config.commandLine(), module.Name)})
		archive.add(name, unix.S_IFREG|0o644, module.Image)
	}
	text, failure := json.Marshal(setup)
	archive.add(wire.SetupFile, unix.S_IFREG|0o600, text)
	if err = errors.Join(err, failure, archive.close()); err != nil {
		return nil, errors.Join(fmt.Errorf("make the initial RAM disk: %w", err), file.Close())
	}
	return file, nil
}

// moduleParameters picks MODULE.NAME=VALUE from the kernel's command line, as modprobe would.
func moduleParameters(commandLine, module string) string {
	var parameters []string
	for word := range strings.FieldsSeq(commandLine) {
		if name, parameter, ok := strings.Cut(word, "."); ok && strings.ReplaceAll(name, "-", "_") == module {
			parameters = append(parameters, parameter)
		}
	}
	return strings.Join(parameters, " ")
}

// withLibraries maps paths in the guest to the binary, its loader and its libraries.
func withLibraries(ctx context.Context, binary string) (map[string]string, error) {
	files := map[string]string{"/init": binary}
	program, err := elf.Open(binary)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	for _, segment := range program.Progs {
		if segment.Type != elf.PT_INTERP {
			continue
		}
		name, err := io.ReadAll(segment.Open())
		if err != nil {
			return nil, err
		}
		loader := unix.ByteSliceToString(name)
		files[loader] = loader
		list, err := hosttool.Tool{Program: loader, Package: "libc6"}.Output(ctx, "", "--list", binary)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(list) {
			if words := strings.Fields(line); len(words) > 2 && words[1] == "=>" {
				files[path.Join(libraryDir, path.Base(words[0]))] = words[2]
			}
		}
	}
	return files, nil
}

// cpio writes the "newc" format: Documentation/driver-api/early-userspace/buffer-format.rst.
type cpio struct {
	out     *bufio.Writer
	dirs    map[string]bool
	entries int
}

func (c *cpio) add(name string, mode int, content []byte) {
	if dir := path.Dir(name); !c.dirs[dir] {
		c.dirs[dir] = true
		c.add(dir, unix.S_IFDIR|0o755, nil)
	}
	c.entries++
	name = strings.TrimPrefix(name, "/") + "\x00"
	header := "070701"
	for _, field := range []int{c.entries, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0} {
		header += fmt.Sprintf("%08x", field)
	}
	for _, part := range [][]byte{[]byte(header + name), content} {
		c.out.Write(part)
		c.out.Write(make([]byte, -len(part)&3))
	}
}

func (c *cpio) close() error {
	c.add("/TRAILER!!!", 0, nil)
	return c.out.Flush()
}
