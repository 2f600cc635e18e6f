package kernel

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"rdmascope/internal/lab/hosttool"
)

var rpm2archive = hosttool.Tool{Program: "rpm2archive", Package: "rpm2cpio"}

// maxUnpackedSize is above a distribution's kernel with debugging information in every module.
const maxUnpackedSize = 16 << 30

// extractPackage unpacks the kernel's files from a .deb or an .rpm into dir.
func extractPackage(ctx context.Context, file, dir string) error {
	isRPM := strings.HasSuffix(file, ".rpm")
	convert := func(out io.Writer) error { return dpkgDeb.Run(ctx, "", nil, out, "--fsys-tarfile", file) }
	if isRPM {
		in, err := os.Open(file)
		if err != nil {
			return err
		}
		defer in.Close()
		convert = func(out io.Writer) error { return rpm2archive.Run(ctx, "", in, out, "-") }
	}
	reader, writer := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		writer.CloseWithError(convert(writer))
	}()
	defer func() {
		reader.Close()
		<-done
	}()
	var archive io.Reader = reader
	if isRPM {
		unzipped, err := gzip.NewReader(reader)
		if err != nil {
			return err
		}
		unzipped.Multistream(false) // padding follows the stream
		archive = unzipped
	}
	if err := extractKernelFiles(archive, dir); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, reader) // this gives the converter's error
	return err
}

// extractKernelFiles takes the files under boot, lib/modules and usr/lib/modules from a tar archive, and merges the
// last two. It leaves out symbolic links, which point to headers or to another of those files.
func extractKernelFiles(archive io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	reader, room := tar.NewReader(archive), int64(maxUnpackedSize)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name, wanted := placeOf(header.Name)
		target, isLinked := placeOf(header.Linkname)
		isLinked = isLinked && header.Typeflag == tar.TypeLink
		if !wanted || header.Typeflag != tar.TypeReg && !isLinked {
			continue
		}
		if room -= header.Size; room < 0 {
			return errors.New("it holds more than 16 GiB")
		}
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		_ = root.Remove(name) // an earlier package may have brought it
		if isLinked {
			err = root.Link(target, name)
		} else {
			err = extractFile(root, name, reader)
		}
		if err != nil {
			return err
		}
	}
}

func placeOf(nameInArchive string) (name string, wanted bool) {
	name = path.Clean("/" + nameInArchive)[1:]
	if rest, ok := strings.CutPrefix(name, "usr/lib/"); ok {
		name = "lib/" + rest
	}
	return name, strings.HasPrefix(name, "boot/") || strings.HasPrefix(name, "lib/modules/")
}

func extractFile(root *os.Root, name string, content io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
