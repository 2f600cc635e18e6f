package kernel

// This file judges a cached folder that has no manifest, by what the formats of its files say about their own length.

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func requireFiles(dir string, names ...string) error {
	for _, name := range names {
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err != nil {
			return describeMissing(path, err)
		}
		if info.Size() == 0 {
			return fmt.Errorf("%s is empty", path)
		}
	}
	return nil
}

func truncated(path string) error { return fmt.Errorf("%s has been cut short", path) }

// checkImage also covers the decompressor, which follows the payload that parseImage looks for.
func checkImage(path string) error {
	image, err := os.ReadFile(path)
	if err != nil {
		return describeMissing(path, err)
	}
	if _, _, err := parseImage(image); err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	const paragraph = 16 // the unit of the size, which is rounded up
	size := (int(image[setupSectorsAt])+1)*sectorSize + int(binary.LittleEndian.Uint32(image[systemSizeAt:]))*paragraph
	if len(image) <= size-paragraph {
		return truncated(path)
	}
	return nil
}

// checkPackage judges an unpacked kernel package.
func checkPackage(dir string) error {
	image, found := packagedImage(dir)
	if !found {
		return fmt.Errorf("%s is missing", filepath.Join(dir, "boot/vmlinuz-*"))
	}
	if err := checkImage(image); err != nil {
		return err
	}
	kernel, err := installedImage(image)
	if err != nil {
		return err
	}
	if err := checkConfig(filepath.Join(dir, "boot/config-"+kernel.Release)); err != nil {
		return err
	}
	if kernel.Config["MODULES"] != "y" && kernel.ModuleRoot == "" {
		return nil
	}
	kernel.ModuleRoot = dir
	return checkModules(kernel.ModuleDir())
}

func checkConfig(path string) error {
	config, err := os.ReadFile(path)
	if err != nil {
		return describeMissing(path, err)
	}
	const header, lastMenu = "Automatically generated file", "\n# Kernel hacking\n"
	lacksLastMenu := bytes.Contains(config, []byte(header)) && !bytes.Contains(config, []byte(lastMenu))
	if lacksLastMenu || !bytes.HasSuffix(config, []byte("\n")) || !bytes.Contains(config, []byte("CONFIG_")) {
		return truncated(path)
	}
	return nil
}

// checkModules requires that depmod's index and the folder have the same modules, and that each is whole.
func checkModules(dir string) error {
	indexPath := filepath.Join(dir, "modules.dep")
	index, err := os.ReadFile(indexPath)
	if err != nil {
		return describeMissing(indexPath, err)
	}
	indexed := map[string]bool{}
	for line := range strings.Lines(string(index)) {
		if !strings.HasSuffix(line, "\n") {
			return truncated(indexPath)
		}
		file, _, _ := strings.Cut(line, ":")
		indexed[moduleName(file)] = true
		if err := checkModule(filepath.Join(dir, file)); err != nil {
			return err
		}
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case strings.Contains(entry.Name(), ".ko") && !indexed[moduleName(path)]:
			return fmt.Errorf("%s does not list %s", indexPath, entry.Name())
		}
		return nil
	})
}

// checkModule looks at the end of an xz or ELF file. Other formats can only be judged by decompressing them.
func checkModule(path string) error {
	if err := requireFiles("", path); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	switch filepath.Ext(path) {
	case ".xz":
		var footer [2]byte
		if _, err := file.ReadAt(footer[:], info.Size()-2); err != nil || string(footer[:]) != "YZ" {
			return truncated(path)
		}
	case ".ko":
		var header elf.Header64 // the table of sections comes last, before any signature
		err := binary.Read(file, binary.LittleEndian, &header)
		if err != nil || header.Shoff+uint64(header.Shnum)*uint64(header.Shentsize) > uint64(info.Size()) {
			return truncated(path)
		}
	}
	return nil
}
