package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/flate"

	"rdmascope/internal/input/format"
)

// The signatures and flags of PKWARE's APPNOTE.TXT.
const (
	localHeaderMagic = "PK\x03\x04"
	emptyMagic       = "PK\x05\x06"
	flagEncrypted    = 1 << 0
	flagSizesFollow  = 1 << 3
)

// IsZip reports whether a file with this start is a zip archive.
func IsZip(start []byte) bool {
	return bytes.HasPrefix(start, []byte(localHeaderMagic)) || bytes.HasPrefix(start, []byte(emptyMagic))
}

// Zip opens an archive. With an error, it also returns the members that could be found.
func Zip(file *format.File, spool *format.Spool) (*FS, error) {
	members := newFS(file.Budget)
	content, _, err := file.RandomAccess(spool) // an incomplete copy lacks the directory
	if err != nil {
		return members, err
	}
	metered := &meteredDirectory{content, members}
	directory, err := zip.NewReader(metered, content.Size())
	metered.members = nil
	if errors.Is(err, format.ErrLimit) {
		return members, err
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return members, salvageZip(content, members, spool)
	}
	for _, member := range directory.File {
		if err := members.add(zipName(member.Name), zipNode(member, file.Budget)); err != nil {
			return members, err
		}
	}
	return members, nil
}

// zipName allows for the backslashes that some Windows tools write.
func zipName(name string) string { return clean(strings.ReplaceAll(name, `\`, "/")) }

// meteredDirectory charges for the entries that archive/zip allocates as it reads the directory.
type meteredDirectory struct {
	io.ReaderAt
	members *FS // nil once the directory has been read
}

func (m *meteredDirectory) ReadAt(p []byte, offset int64) (int, error) {
	const memoryPerByte = 6 // an entry of 46 bytes becomes a zip.File
	if m.members != nil {
		if err := m.members.take(memoryPerByte * int64(len(p))); err != nil {
			return 0, err
		}
	}
	return m.ReaderAt.ReadAt(p, offset)
}

func zipNode(member *zip.File, budget *format.Budget) *node {
	open := func() (io.ReadCloser, error) {
		if member.Flags&flagEncrypted != 0 {
			return nil, errors.New("it is encrypted: unpack the archive first")
		}
		stream, err := member.Open()
		if err != nil {
			return nil, err
		}
		return meteredMember{stream, budget}, nil
	}
	switch kind := member.Mode().Type(); {
	case kind == fs.ModeDir || strings.HasSuffix(member.Name, `\`):
		return &node{mode: fs.ModeDir}
	case kind == fs.ModeSymlink:
		const longestPath = 4096
		link := &node{mode: fs.ModeSymlink}
		if stream, err := open(); err == nil {
			target, _ := io.ReadAll(io.LimitReader(stream, longestPath)) // a damaged link dangles
			link.target = string(target)
			stream.Close()
		}
		return link
	}
	return &node{size: int64(min(member.UncompressedSize64, 1<<62)), open: open}
}

// meteredMember charges for what a member decompresses to. Members may overlap, so the archive's size does not bound that.
type meteredMember struct {
	io.ReadCloser
	budget *format.Budget
}

func (m meteredMember) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	if err == nil {
		err = m.budget.Decompress(int64(n))
	}
	return n, err
}

// localHeader precedes each member's data.
type localHeader struct {
	Magic                   [4]byte
	_, Flags, Method        uint16
	_, _, StoredSize, _     uint32
	NameLength, ExtraLength uint16
}

// salvageZip reads the members one after another, since an archive that is cut short has lost the directory at its end.
func salvageZip(content io.Reader, members *FS, spool *format.Spool) error {
	in := bufio.NewReader(content)
	for skipToHeader(in) {
		var header localHeader
		if binary.Read(in, binary.LittleEndian, &header) != nil {
			break
		}
		nameAndExtra := make([]byte, int(header.NameLength)+int(header.ExtraLength))
		if _, err := io.ReadFull(in, nameAndExtra); err != nil {
			break
		}
		name := string(nameAndExtra[:header.NameLength])
		data := io.LimitReader(in, int64(header.StoredSize))
		if header.Method == zip.Deflate {
			data = flate.NewReader(in)
		} else if header.Method != zip.Store || header.Flags&flagSizesFollow != 0 && !strings.HasSuffix(name, "/") {
			break // nothing says where this member ends
		}
		member, readErr := spool.Add(data)
		if !strings.HasSuffix(name, "/") {
			if err := members.add(zipName(name), fileOf(member)); err != nil {
				return err
			}
		}
		if errors.Is(readErr, format.ErrLimit) || errors.Is(readErr, format.ErrSpool) {
			return fmt.Errorf("%s: %w", name, readErr)
		}
	}
	return ErrCutShort
}

// skipToHeader passes over the checksum and sizes that may follow a member, and reports whether another member follows.
func skipToHeader(in *bufio.Reader) bool {
	const longestDescriptor = 24
	ahead, _ := in.Peek(longestDescriptor + len(localHeaderMagic)) // a short one is searched all the same
	at := bytes.Index(ahead, []byte(localHeaderMagic))
	_, _ = in.Discard(max(0, at)) // these bytes are buffered
	return at >= 0
}
