package kernel

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"

	"rdmascope/internal/lab/hosttool"
)

// The xz package for Go lacks the filter for x86 code, which kernels are compressed with.
var xzTool = hosttool.Tool{Program: "xz", Package: "xz-utils"}

// elfFolder, inside the folder of a kernel, holds the decompressed image.
const elfFolder = "elf"

// decompressed returns the kernel as an ELF file in the store's folder of that name, or "" if it cannot be booted so.
// An emulated kernel spends up to half of its boot on decompressing itself.
func (s Store) decompressed(ctx context.Context, kernel Kernel, name string) string {
	if kernel.Config["PVH"] != "y" {
		return ""
	}
	const file = "vmlinux"
	check := func(dir string) error { return checkELF(filepath.Join(dir, file), kernel.Image) }
	dir, err := s.cached(ctx, folder{name: name, check: check, fill: func(dir string) error {
		vmlinux, err := extractELF(ctx, kernel.Image)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, file), vmlinux, 0o644)
	}})
	if err != nil {
		s.sayf("booting will be slower, as the kernel could not be decompressed: %v", err)
		return ""
	}
	return filepath.Join(dir, file)
}

func readPayload(bzImage string) ([]byte, error) {
	image, err := os.ReadFile(bzImage)
	if err != nil {
		return nil, err
	}
	_, payload, err := parseImage(image)
	return payload, err
}

// unpacksTo reports whether a payload has that size when decompressed. In every format, the last four bytes give it.
func unpacksTo(payload []byte, size int64) bool {
	return size > 0 && bytes.HasSuffix(payload, binary.LittleEndian.AppendUint32(nil, uint32(size)))
}

func checkELF(path, bzImage string) error {
	info, err := os.Stat(path)
	if err != nil {
		return describeMissing(path, err)
	}
	payload, err := readPayload(bzImage)
	if err == nil && !unpacksTo(payload, info.Size()) {
		return truncated(path)
	}
	return err
}

func extractELF(ctx context.Context, bzImage string) ([]byte, error) {
	payload, err := readPayload(bzImage)
	if err != nil {
		return nil, err
	}
	var vmlinux []byte
	if !bytes.HasPrefix(payload, []byte("\xfd7zXZ\x00")) {
		vmlinux = inflate(payload)
	} else if vmlinux, err = unxz(ctx, payload); err != nil {
		return nil, err
	}
	if !unpacksTo(payload, int64(len(vmlinux))) {
		return nil, errors.New("it is damaged, or not in gzip, xz or zstd")
	}
	return vmlinux, nil
}

func unxz(ctx context.Context, payload []byte) ([]byte, error) {
	var vmlinux bytes.Buffer
	err := xzTool.Run(ctx, "", bytes.NewReader(payload), &vmlinux, "--decompress", "--single-stream")
	return vmlinux.Bytes(), err
}
