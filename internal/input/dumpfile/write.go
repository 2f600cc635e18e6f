package dumpfile

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"runtime/debug"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"rdmascope/internal/snapshot"
)

// member is a file of the tar, encoded only when its turn comes.
type member struct {
	name   string
	encode func() ([]byte, error)
}

// Write writes a dump.
func Write(ctx context.Context, w io.Writer, s *snapshot.Snapshot) error {
	members := membersOf(s)
	m := manifest{
		Format: formatName, Version: Version, Created: s.Latest().Time,
		Scope: s.Scope, Samples: len(s.Samples), Sources: s.Sources,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		m.Writer = "rdmascope " + build.Main.Version
	}
	for _, member := range members {
		m.Members = append(m.Members, member.name)
	}
	compressed, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressed)
	for _, member := range slices.Insert(members, 0, jsonMember(manifestName, &m)) {
		data, err := member.encode()
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		header := tar.Header{Name: member.name, Mode: 0o600, Size: int64(len(data)), ModTime: m.Created.Truncate(time.Second)}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := archive.Write(data); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return compressed.Close()
}

func jsonMember[T any](name string, value T) member {
	return member{name, func() ([]byte, error) {
		data, err := json.MarshalIndent(value, "", " ")
		return append(data, '\n'), err
	}}
}

func membersOf(s *snapshot.Snapshot) []member {
	var members []member
	for _, document := range documentsOf(s) {
		members = append(members, jsonMember(document.name, document.field))
	}
	if len(s.KernelLog) > 0 {
		members = append(members, member{kernelLogName, func() ([]byte, error) { return encodeLog(s.KernelLog), nil }})
	}
	for i, sample := range s.Samples {
		folder := fmt.Sprintf("samples/%d/", i+1)
		members = append(members, jsonMember(folder+"sample.json", sample))
		for _, device := range slices.Sorted(maps.Keys(sample.Devices)) {
			for _, kind := range snapshot.Kinds {
				if objects, listed := sample.Devices[device].Objects[kind]; listed {
					name := folder + url.PathEscape(device) + "/" + kind.String() + ".jsonl"
					members = append(members, member{name, func() ([]byte, error) { return encodeObjects(objects) }})
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Blobs)) {
		members = append(members, member{name, func() ([]byte, error) { return s.Blobs[name], nil }})
	}
	return members
}

func encodeObjects(objects []snapshot.Object) ([]byte, error) {
	const usualSize = 160
	out := bytes.NewBuffer(make([]byte, 0, usualSize*len(objects)))
	encoder := json.NewEncoder(out)
	for i := range objects {
		if err := encoder.Encode(&objects[i]); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}
