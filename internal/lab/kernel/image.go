package kernel

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"
)

// Offsets in the setup header: Documentation/arch/x86/boot.rst.
const (
	setupSectorsAt  = 0x1f1
	systemSizeAt    = 0x1f4
	magicAt         = 0x202
	versionAt       = 0x20e
	payloadOffsetAt = 0x248
	headerEnd       = 0x250
	sectorSize      = 512
)

// Limits, far above a kernel with KASAN and everything built in.
const (
	maxImageSize  = 1 << 30
	maxConfigSize = 4 << 20
)

func readImage(path string) (Kernel, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Kernel{}, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxImageSize {
		return Kernel{}, fmt.Errorf("%s is not a bzImage: that is a regular file of at most 1 GiB", path)
	}
	image, err := os.ReadFile(path)
	if err != nil {
		return Kernel{}, err
	}
	release, payload, err := parseImage(image)
	if err != nil {
		return Kernel{}, fmt.Errorf("%s %w", path, err)
	}
	return Kernel{Image: path, Release: release, Origin: path, Config: embeddedConfig(payload)}, nil
}

func parseImage(image []byte) (release string, payload []byte, err error) {
	if bytes.HasPrefix(image, []byte("\x7fELF")) {
		return "", nil, errors.New("is an ELF file, not a bzImage: give arch/x86/boot/bzImage, or its build tree")
	}
	if len(image) < headerEnd || string(image[magicAt:magicAt+4]) != "HdrS" {
		return "", nil, errors.New("is not an x86 bzImage")
	}
	le := binary.LittleEndian
	version := int(le.Uint16(image[versionAt:])) + sectorSize
	start := (int(image[setupSectorsAt])+1)*sectorSize + int(le.Uint32(image[payloadOffsetAt:]))
	end := start + int(le.Uint32(image[payloadOffsetAt+4:]))
	if version >= len(image) || end > len(image) {
		return "", nil, errors.New("is a bzImage that has been cut short")
	}
	banner, _, _ := bytes.Cut(image[version:], []byte{0})
	name, _, _ := bytes.Cut(banner, []byte(" "))
	return string(name), image[start:end], nil
}

// inflate decompresses a payload in gzip or zstd, as far as it can. Any other gives nothing.
func inflate(payload []byte) []byte {
	var unpacked io.Reader
	if reader, err := gzip.NewReader(bytes.NewReader(payload)); err == nil {
		unpacked = reader
	} else if reader, err := zstd.NewReader(bytes.NewReader(payload), zstd.WithDecoderMaxMemory(maxImageSize)); err == nil {
		defer reader.Close()
		unpacked = reader
	} else {
		return nil
	}
	vmlinux, _ := io.ReadAll(io.LimitReader(unpacked, maxImageSize)) // the size that follows the stream causes an error
	return vmlinux
}

// embeddedConfig finds what CONFIG_IKCONFIG put in a kernel that inflate can read. Without a
// configuration, a missing option is reported only when the guest fails to start.
func embeddedConfig(payload []byte) Config {
	_, packed, _ := bytes.Cut(inflate(payload), []byte("IKCFG_ST"))
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	reader.Multistream(false)
	text, err := io.ReadAll(io.LimitReader(reader, maxConfigSize))
	if err != nil {
		return nil
	}
	return ParseConfig(string(text))
}
