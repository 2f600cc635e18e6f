package storage

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"rdmascope/internal/workload"
	"rdmascope/internal/workload/scenario"
)

const (
	// Page is the size of a page, and of a block of an NVMe namespace.
	Page = 4096
	// VolumeSize is that of every volume. They are sparse.
	VolumeSize = 8 << 20
)

// Volume is a file or disk that a consumer reaches over RDMA.
type Volume struct {
	// Direct and Buffered go over RDMA. Backing is where the server keeps the data, so it shows what really arrived.
	Direct, Buffered, Backing *os.File

	s *scenario.S
}

// Open opens the path of a client's file or disk.
func Open(s *scenario.S, path string, backing *os.File) *Volume {
	return &Volume{OpenFile(s, path, os.O_RDWR|unix.O_DIRECT), OpenFile(s, path, os.O_RDWR), backing, s}
}

// OpenFile opens a file until the scenario ends.
func OpenFile(s *scenario.S, path string, flags int) *os.File {
	file, err := os.OpenFile(path, flags, 0o600)
	s.Must("opening a file", err)
	s.Cleanup(func() error {
		_ = file.Close() // it repeats an error of the I/O, which the scenario has judged
		return nil
	})
	return file
}

// Transfer is a range of a volume, and the shape of its memory.
type Transfer struct {
	// Offset leaves a page before and after the range, in which nothing may change.
	Offset int64
	Size   int
	// Skew is where in its page each piece of the memory starts.
	Skew int
	// Piece, if set, divides the memory into pieces of that size, with gaps between them.
	Piece int
	// Buffered makes it go through the page cache.
	Buffered bool
}

func (t Transfer) String() string {
	described := fmt.Sprintf("%d bytes at %d, from byte %d of a page", t.Size, t.Offset, t.Skew)
	if t.Piece > 0 {
		described += fmt.Sprintf(", in pieces of %d", t.Piece)
	}
	if t.Buffered {
		described += ", buffered"
	}
	return described
}

// stride is the distance from one piece to the next.
func (t Transfer) stride() int { return (t.Skew+t.pieceSize()+Page-1)/Page*Page + Page }

func (t Transfer) pieceSize() int {
	if t.Piece > 0 {
		return t.Piece
	}
	return t.Size
}

// newMemory returns random memory with room for the pieces, and a page before them.
func (t Transfer) newMemory() []byte {
	pieces := (t.Size + t.pieceSize() - 1) / t.pieceSize()
	return workload.RandomBytes(Aligned(Page + pieces*t.stride()))
}

func (t Transfer) piecesOf(memory []byte) (pieces [][]byte) {
	for at, left := Page+t.Skew, t.Size; left > 0; at, left = at+t.stride(), left-t.pieceSize() {
		pieces = append(pieces, memory[at:][:min(left, t.pieceSize())])
	}
	return pieces
}

// Aligned returns memory that starts a page.
func Aligned(size int) []byte {
	memory := make([]byte, size+Page)
	return memory[-uintptr(unsafe.Pointer(&memory[0]))%Page:][:size]
}

// Verify writes and reads each transfer, and compares the data and the bytes around them at the other end.
func (v *Volume) Verify(transfers ...Transfer) {
	for _, t := range transfers {
		if t.Skew > 0 && !t.Buffered && v.needsAlignedMemory() {
			t.Skew = 0
		}
		memory := t.newMemory()
		v.verifyWrite(t, memory)
		v.verifyRead(t, memory)
	}
}

// needsAlignedMemory is true of a disk on a kernel that gives no alignment for direct I/O, which may then take only whole blocks.
func (v *Volume) needsAlignedMemory() bool {
	var about unix.Statx_t
	v.s.Must("asking about a file", unix.Statx(int(v.Direct.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_TYPE|unix.STATX_DIOALIGN, &about))
	return about.Mode&unix.S_IFMT == unix.S_IFBLK && about.Mask&unix.STATX_DIOALIGN == 0
}

// VerifySmall is a quick proof that the volume works, with and without memory registration.
func (v *Volume) VerifySmall() {
	v.Verify(Transfer{Offset: Page, Size: Page}, Transfer{Offset: 3 * Page, Size: 9 * Page, Skew: 512})
}

func (v *Volume) verifyWrite(t Transfer, memory []byte) {
	want := v.refill(t)
	pieces := t.piecesOf(memory)
	copy(want[Page:], bytes.Join(pieces, nil))
	v.move("writing", t, unix.Pwritev, pieces)
	if t.Buffered {
		v.s.Must("flushing a write", v.Buffered.Sync())
	}
	got := make([]byte, len(want))
	_, err := v.Backing.ReadAt(got, t.Offset-Page)
	v.s.Must("reading the server's copy", err)
	v.s.SameBytes(fmt.Sprintf("a write of %s, with a page on each side", t), got, want)
}

func (v *Volume) verifyRead(t Transfer, memory []byte) {
	stored, want := v.refill(t)[Page:], bytes.Clone(memory)
	for _, piece := range t.piecesOf(want) {
		stored = stored[copy(piece, stored):]
	}
	v.move("reading", t, unix.Preadv, t.piecesOf(memory))
	v.s.SameBytes(fmt.Sprintf("a read of %s, with the memory around it", t), memory, want)
}

// refill gives the range and a page on each side new content on the server, and returns that.
func (v *Volume) refill(t Transfer) []byte {
	content := workload.RandomBytes(make([]byte, t.Size+2*Page))
	_, err := v.Backing.WriteAt(content, t.Offset-Page)
	v.s.Must("writing the server's copy", err)
	if t.Buffered {
		// Without readahead no page stays locked. One that was just written may still be held for a moment.
		v.s.Eventually("the page cache lets go of the range", func() bool {
			for _, advice := range []int{unix.FADV_RANDOM, unix.FADV_DONTNEED} {
				v.s.Must("emptying the page cache", unix.Fadvise(int(v.Buffered.Fd()), 0, 0, advice))
			}
			return !v.isCached(t)
		})
	}
	return content
}

func (v *Volume) isCached(t Transfer) bool {
	start := t.Offset - t.Offset%int64(os.Getpagesize())
	mapped, err := unix.Mmap(int(v.Buffered.Fd()), start, int(t.Offset-start)+t.Size, unix.PROT_READ, unix.MAP_SHARED)
	v.s.Must("mapping a range", err)
	resident := make([]byte, len(mapped)/Page+1)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&resident[0])))
	v.s.Must("unmapping a range", unix.Munmap(mapped))
	if errno != 0 {
		v.s.Must("asking which pages are cached", errno)
	}
	return slices.ContainsFunc(resident, func(page byte) bool { return page&1 != 0 })
}

func (v *Volume) move(verb string, t Transfer, call func(int, [][]byte, int64) (int, error), pieces [][]byte) {
	file := v.Direct
	if t.Buffered {
		file = v.Buffered
	}
	moved, err := call(int(file.Fd()), pieces, t.Offset)
	if err == nil && moved != t.Size {
		err = fmt.Errorf("%w after %d bytes", io.ErrUnexpectedEOF, moved)
	}
	v.s.Must(fmt.Sprintf("%s %s", verb, t), err)
}

// VerifyAtOnce has that many transfers under way together, which should be more than a queue holds.
func (v *Volume) VerifyAtOnce(count, size int) {
	var waits []func()
	for i := range count {
		waits = append(waits, v.s.Go(func() { v.Verify(Transfer{Offset: int64(Page + i*(size+2*Page)), Size: size}) }))
	}
	for _, wait := range waits {
		wait()
	}
}
