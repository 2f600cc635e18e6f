package dumpfile

import (
	"archive/tar"
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"rdmascope/internal/snapshot"
)

// The reasons for refusing a file. Each error of Read wraps one, unless it is the reader's own.
var (
	ErrForeign   = errors.New("not an rdmascope dump")
	ErrTruncated = errors.New("the dump is cut short")
	ErrDamaged   = errors.New("the dump is damaged")
	ErrNewer     = errors.New("the dump is from a newer rdmascope")
	ErrOversized = errors.New("the dump is too large")
)

// Selection says which of the bulky members to decode.
type Selection struct {
	// Kinds are the kinds of object, of the latest sample or of all.
	Kinds      []snapshot.Kind
	AllSamples bool
	Blobs      bool
}

// Everything selects all.
var Everything = Selection{Kinds: snapshot.Kinds, AllSamples: true, Blobs: true}

// reader is one dump being read.
type reader struct {
	selection Selection
	manifest  manifest
	snap      *snapshot.Snapshot
	// awaited holds the members that the manifest lists and that have not come yet.
	awaited      map[string]bool
	state, total int64
	objects      int
}

// Read reads a dump, compressed or not, to its last byte.
func Read(from io.Reader, selection Selection) (*snapshot.Snapshot, error) {
	stream, err := decompress(from)
	if err != nil {
		return nil, err
	}
	r := &reader{selection: selection, snap: &snapshot.Snapshot{Blobs: map[string][]byte{}}}
	if err := r.readArchive(stream); err != nil {
		return nil, classify(err)
	}
	if err := validate(r.snap); err != nil {
		return nil, classify(err)
	}
	return r.snap, nil
}

func classify(err error) error {
	for _, known := range []error{ErrForeign, ErrNewer, ErrOversized} {
		if errors.Is(err, known) {
			return err
		}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: copy it again", ErrTruncated)
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

func decompress(from io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(from, 64<<10)
	switch start, err := buffered.Peek(512); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(start) == 0:
		return nil, fmt.Errorf("%w: the file is empty", ErrForeign)
	case bytes.HasPrefix(start, []byte{0x1f, 0x8b}):
		stream, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, classify(err)
		}
		return stream, nil
	case len(start) == 512 && bytes.HasPrefix(start[257:], []byte("ustar")):
		return buffered, nil
	}
	return nil, fmt.Errorf("%w: it is no tar file, plain or gzip-compressed; unpack another kind of report, and give its folder", ErrForeign)
}

func (r *reader) readArchive(stream io.Reader) error {
	archive := tar.NewReader(stream)
	header, err := archive.Next()
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, io.EOF) || err == nil && header.Name != manifestName {
		return fmt.Errorf("%w: it does not start with %s; unpack another kind of report, and give its folder", ErrForeign, manifestName)
	}
	if err == nil {
		err = r.readManifest(archive, header.Size)
	}
	for members := 0; err == nil; members++ {
		if header, err = archive.Next(); errors.Is(err, io.EOF) {
			return r.finish(stream)
		} else if err != nil {
			break
		}
		if r.total += min(header.Size, MaxTotal+1); r.total > MaxTotal || members == maxMembers {
			return fmt.Errorf("%w: it unpacks to over %d GiB or %d files", ErrOversized, MaxTotal>>30, maxMembers)
		}
		if err = r.readMember(archive, header); err != nil {
			err = fmt.Errorf("%s: %w", header.Name, err)
		}
	}
	return err
}

// finish reads on to gzip's checksum, which follows tar's end.
func (r *reader) finish(stream io.Reader) error {
	const mostPadding = 1 << 20
	if _, err := io.CopyN(io.Discard, stream, mostPadding); err == nil {
		return errors.New("it goes on after the end of the archive")
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	for _, name := range r.manifest.Members {
		if r.awaited[name] {
			return fmt.Errorf("%s is missing: %w", name, io.ErrUnexpectedEOF)
		}
	}
	return nil
}

func (r *reader) readManifest(from io.Reader, size int64) error {
	data, err := r.readDocument(from, size)
	if err != nil {
		return err
	}
	// The version first: a newer manifest may have another shape.
	var head struct {
		Format  string `json:"format"`
		Version int    `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil || head.Format != formatName {
		return fmt.Errorf("%w: its %s is another program's", ErrForeign, manifestName)
	}
	if head.Version > Version {
		return fmt.Errorf("%w: its format is version %d, and this one reads up to %d", ErrNewer, head.Version, Version)
	}
	m := &r.manifest
	if err := json.Unmarshal(data, m); err != nil {
		return err
	}
	if m.Version < 1 || m.Samples < 1 || m.Samples > maxSamples {
		return fmt.Errorf("the manifest gives version %d and %d samples", m.Version, m.Samples)
	}
	r.snap.Scope, r.snap.Sources, r.snap.Samples = m.Scope, m.Sources, make([]*snapshot.Sample, m.Samples)
	r.awaited = map[string]bool{}
	for _, name := range m.Members {
		r.awaited[name] = true
	}
	return nil
}

func (r *reader) charge(size int64) error {
	if r.state += min(size, MaxState+1); r.state > MaxState {
		return fmt.Errorf("%w: its state unpacks to over %d MiB", ErrOversized, MaxState>>20)
	}
	return nil
}

func (r *reader) readDocument(from io.Reader, size int64) ([]byte, error) {
	if size > maxDocument {
		return nil, fmt.Errorf("%w: a document of %d MiB is over the limit of %d", ErrOversized, size>>20, maxDocument>>20)
	}
	if err := r.charge(size); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(from)
	if bytes.Count(data, []byte(",")) > maxValues {
		return nil, fmt.Errorf("%w: a document holds over %d values", ErrOversized, maxValues)
	}
	return data, err
}

func (r *reader) decodeDocument(from io.Reader, size int64, field any) error {
	data, err := r.readDocument(from, size)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, field)
}

func (r *reader) readMember(from io.Reader, header *tar.Header) error {
	if !r.awaited[header.Name] {
		return nil
	}
	delete(r.awaited, header.Name)
	for _, document := range documentsOf(r.snap) {
		if document.name == header.Name {
			return r.decodeDocument(from, header.Size, document.field)
		}
	}
	switch parts := strings.Split(header.Name, "/"); {
	case header.Name == kernelLogName:
		return r.readLines(from, header.Size, func(line []byte) error {
			record, err := decodeLogLine(string(line))
			r.snap.KernelLog = append(r.snap.KernelLog, record)
			return err
		})
	case parts[0] == "samples" && len(parts) > 2:
		return r.readOfSample(from, header.Size, parts[1], parts[2:])
	case (parts[0] == "firmware" || parts[0] == "queues") && r.selection.Blobs && fs.ValidPath(header.Name):
		err := r.charge(header.Size)
		if err == nil {
			r.snap.Blobs[header.Name], err = io.ReadAll(from)
		}
		return err
	}
	return nil
}

// readOfSample reads sample.json, or DEVICE/KIND.jsonl.
func (r *reader) readOfSample(from io.Reader, size int64, folder string, path []string) error {
	number, err := strconv.Atoi(folder)
	if err != nil || number < 1 || number > len(r.snap.Samples) {
		return errors.New("the manifest has no such sample")
	}
	if path[0] == "sample.json" && len(path) == 1 {
		return r.decodeDocument(from, size, &r.snap.Samples[number-1])
	}
	kind, known := snapshot.ParseKind(strings.TrimSuffix(path[len(path)-1], ".jsonl"))
	if len(path) != 2 || !known || !slices.Contains(r.selection.Kinds, kind) || !r.selection.AllSamples && number < len(r.snap.Samples) {
		return nil
	}
	name, _ := url.PathUnescape(path[0])
	sample := r.snap.Samples[number-1]
	if sample == nil || sample.Devices[name] == nil {
		return errors.New("its sample has no such device")
	}
	return r.readObjects(from, size, sample.Devices[name], kind)
}

func (r *reader) readObjects(from io.Reader, size int64, into *snapshot.DeviceSample, kind snapshot.Kind) error {
	objects := []snapshot.Object{}
	err := r.readLines(from, size, func(line []byte) error {
		objects = append(objects, snapshot.Object{})
		o := &objects[len(objects)-1]
		if err := json.Unmarshal(line, o); err != nil {
			return err
		}
		if o.Kind != kind {
			return fmt.Errorf("it holds a %s", o.Kind)
		}
		return nil
	})
	if into.Objects == nil {
		into.Objects = map[snapshot.Kind][]snapshot.Object{}
	}
	into.Objects[kind] = objects
	return err
}

func (r *reader) readLines(from io.Reader, size int64, decode func(line []byte) error) error {
	if err := r.charge(size); err != nil {
		return err
	}
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, 0, min(size+1, 64<<10)), maxLine)
	for lines.Scan() {
		if r.objects++; r.objects > maxObjects {
			return fmt.Errorf("%w: it holds over %d objects", ErrOversized, maxObjects)
		}
		if err := decode(lines.Bytes()); err != nil {
			return errors.Join(lines.Err(), err) // a line that is cut short is the stream's fault
		}
	}
	return lines.Err()
}

// validate refuses the nulls that JSON allows and the model does not.
func validate(s *snapshot.Snapshot) error {
	hasNull := slices.Contains(s.Samples, nil) || slices.Contains(s.Devices, nil) || slices.Contains(s.Processes, nil) ||
		slices.Contains(s.Adapters, nil) || slices.Contains(s.Devlink, nil) ||
		slices.ContainsFunc(s.Devices, func(d *snapshot.Device) bool { return slices.Contains(d.Ports, nil) })
	for i := 0; !hasNull && i < len(s.Samples); i++ {
		for _, device := range s.Samples[i].Devices {
			hasNull = hasNull || device == nil
		}
	}
	if hasNull {
		return errors.New("a sample, device, port or process is missing from it")
	}
	return nil
}
