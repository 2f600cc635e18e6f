package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"rdmascope/internal/input/format"
)

// ErrCutShort reports an archive that ends early.
var ErrCutShort = errors.New("the archive is cut short")

// tarBlock is the size of a tar header, and the unit of its padding.
const tarBlock = 512

// IsTar reports whether a file with this start is a tar archive.
func IsTar(start []byte) bool {
	const magicOffset = 257
	return len(start) > magicOffset && (bytes.HasPrefix(start[magicOffset:], []byte("ustar\x00")) || bytes.HasPrefix(start[magicOffset:], []byte("ustar  \x00")))
}

// Filter sees each regular member of a tar as it goes by, and says whether to keep it. It may peek at the content of a
// member that it keeps, and read that of any other. An error ends the archive there.
type Filter func(name string, size int64, content *bufio.Reader) (keep bool, err error)

// Tar reads an archive to its end. Members that cannot be read in place are copied to spool.
// With an error, it also returns the members that came before that.
func Tar(file *format.File, spool *format.Spool, filter Filter) (*FS, error) {
	t := &tarReader{file: file, spool: spool, filter: filter, members: newFS(file.Budget), content: bufio.NewReaderSize(nil, format.SniffSize)}
	err := t.read()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrCutShort
	}
	return t.members, err
}

type tarReader struct {
	file    *format.File
	spool   *format.Spool
	filter  Filter
	members *FS
	content *bufio.Reader
	// position counts the bytes of the archive that have been read, and end is where the latest member's content ends.
	position, end int64
}

func (t *tarReader) Read(p []byte) (int, error) {
	n, err := t.file.Read(p)
	t.position += int64(n)
	return n, err
}

func (t *tarReader) read() error {
	for stream := tar.NewReader(t); ; {
		header, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return t.finish()
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := t.addMember(header, stream); err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
	}
}

// finish reads on to the checksum of the compression, which follows the archive's end.
func (t *tarReader) finish() error {
	const mostPadding = 16 << 20
	switch _, err := io.CopyN(io.Discard, t, mostPadding); {
	case err == nil:
		return errors.New("there is data after the end of the archive")
	case !errors.Is(err, io.EOF):
		return err
	case t.position < t.end+tarBlock:
		return ErrCutShort // it ends between two members, without the blocks of zeros
	}
	return nil
}

func (t *tarReader) addMember(header *tar.Header, stream io.Reader) error {
	name, start := clean(header.Name), t.position
	t.end = start
	switch header.Typeflag {
	case tar.TypeDir:
		return t.members.add(name, &node{mode: fs.ModeDir})
	case tar.TypeSymlink:
		return t.members.add(name, &node{mode: fs.ModeSymlink, target: header.Linkname})
	case tar.TypeLink:
		if first, err := t.members.find(clean(header.Linkname), false); err == nil && first.content != nil {
			return t.members.add(name, fileOf(first.content))
		}
		return nil
	case tar.TypeReg, tar.TypeGNUSparse:
	default:
		return nil
	}
	inPlace := t.file.Section != nil && !isSparse(header)
	if !isSparse(header) {
		t.end += header.Size
	}
	t.content.Reset(stream)
	keep, err := t.filter(name, header.Size, t.content)
	if !keep || err != nil {
		return err
	}
	var content *io.SectionReader
	if inPlace {
		content = io.NewSectionReader(t.file.Section, start, min(header.Size, t.file.Section.Size()-start))
	} else {
		content, err = t.spool.Add(t.content)
	}
	if addErr := t.members.add(name, fileOf(content)); addErr != nil {
		return addErr
	}
	return err
}

// isSparse reports whether a member is stored without its holes.
func isSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return header.Typeflag == tar.TypeGNUSparse
}
