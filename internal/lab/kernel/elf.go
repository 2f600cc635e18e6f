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

// decompressed returns the kernel as an ELF file in the store's folder of that name, or "" if it cannot be booted so.
// An emulated kernel spends up to half of its boot on decompressing itself.
func (s Store) decompressed(ctx context.Context, kernel Kernel, name string) string {
	if kernel.Config["PVH"] != "y" {
		return ""
	}
	const file = "vmlinux"
	dir, err := s.cached(ctx, name, func(dir string) error {
		vmlinux, err := extractELF(ctx, kernel.Image)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, file), vmlinux, 0o644)
	})
	if err != nil {
		s.sayf("booting will be slower, as the kernel could not be decompressed: %v", err)
		return ""
	}
	return filepath.Join(dir, file)
}

func extractELF(ctx context.Context, bzImage string) ([]byte, error) {
	image, err := os.ReadFile(bzImage)
	if err != nil {
		return nil, err
	}
	_, payload, err := parseImage(image)
	if err != nil {
		return nil, err
	}
	var vmlinux []byte
	if !bytes.HasPrefix(payload, []byte("\xfd7zXZ\x00")) {
		vmlinux = inflate(payload)
	} else if vmlinux, err = unxz(ctx, payload); err != nil {
		return nil, err
	}
	// In every format, the last four bytes give the size.
	if !bytes.HasSuffix(payload, binary.LittleEndian.AppendUint32(nil, uint32(len(vmlinux)))) || len(vmlinux) == 0 {
		return nil, errors.New("it is damaged, or not in gzip, xz or zstd")
	}
	return vmlinux, nil
}

func unxz(ctx context.Context, payload []byte) ([]byte, error) {
	cmd, err := xzTool.Command(ctx, "", "--decompress", "--single-stream")
	if err != nil {
		return nil, err
	}
	cmd.Stdin = bytes.NewReader(payload)
	return cmd.Output()
}
