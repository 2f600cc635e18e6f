package kernel

import (
	"encoding/binary"
	"os"
	"os/exec"
	"strings"
	"testing"

	"rdmascope/internal/testneed"

	"github.com/klauspost/compress/zstd"
)

func TestAKernelIsDecompressedWholeOrNotAtAll(t *testing.T) {
	const vmlinux = "\x7fELF and the rest"
	size := string(binary.LittleEndian.AppendUint32(nil, uint32(len(vmlinux))))
	encoder, _ := zstd.NewWriter(nil)
	type trial struct {
		payload, pvh string
		boots, warns bool
	}
	trials := map[string]trial{
		"gzip":           {gzipped(vmlinux), "y", true, false},
		"zstd":           {string(encoder.EncodeAll([]byte(vmlinux), nil)) + size, "y", true, false},
		"no entry point": {gzipped(vmlinux), "", false, false},
		"cut short":      {gzipped(vmlinux)[:20] + size, "y", false, true},
		"lz4":            {"\x02\x21\x4c\x18" + size, "y", false, true},
	}
	xz := exec.Command(testneed.Program(t, "xz"), "--x86", "--lzma2")
	xz.Stdin = strings.NewReader(vmlinux)
	packed, err := xz.Output()
	must(t, err)
	trials["xz"] = trial{string(packed) + size, "y", true, false}
	for name, c := range trials {
		var said strings.Builder
		store := Store{Dir: writeTree(t, t.TempDir(), map[string]string{"bzImage": imageOf(c.payload)}), Progress: &said}
		path := store.decompressed(t.Context(), Kernel{Image: store.Dir + "/bzImage", Config: Config{"PVH": c.pvh}}, "elf")
		if got, _ := os.ReadFile(path); (path != "") != c.boots || c.boots && string(got) != vmlinux || (said.Len() > 0) != c.warns {
			t.Errorf("%s: %q holds %q, after %q", name, path, got, &said)
		}
	}
}
