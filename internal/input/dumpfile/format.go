// Package dumpfile saves a snapshot as one gzip-compressed tar, and reads it back, packed or unpacked.
// docs/dump-format.md describes the file.
package dumpfile

import (
	"time"

	"rdmascope/internal/snapshot"
)

// Version is raised by a change that an older reader would misread. Adding a member or a key does not raise it.
const Version = 1

const (
	formatName   = "rdmascope-dump"
	manifestName = "manifest.json"
)

// Limits on the parts of a dump. A format.Budget bounds the whole.
const (
	maxDocument = 128 << 20
	maxLine     = 1 << 20
	maxSamples  = 16
)

// manifest is the first member that Write writes.
type manifest struct {
	Format  string            `json:"format"`
	Version int               `json:"version"`
	Created time.Time         `json:"created"`
	Writer  string            `json:"writer,omitempty"`
	Scope   snapshot.Scope    `json:"scope"`
	Samples int               `json:"samples"`
	Sources []snapshot.Source `json:"sources"`
	// Members lists all the others, so that one that has gone missing is noticed.
	Members []string `json:"members"`
}

// document is a member that holds one field of the snapshot as JSON.
type document struct {
	name string
	// field is a pointer, which encoding/json reads and writes through.
	field any
}

func documentsOf(s *snapshot.Snapshot) []document {
	return []document{
		{"host.json", &s.Host},
		{"devices.json", &s.Devices},
		{"tasks.json", &s.Tasks},
		{"processes.json", &s.Processes},
		{"network.json", &s.Network},
		{"adapters.json", &s.Adapters},
		{"pci.json", &s.PCI},
		{"devlink.json", &s.Devlink},
		{"modules.json", &s.Modules},
		{"settings.json", &s.Settings},
		{"userspace.json", &s.Userspace},
		{"transports.json", &s.Transports},
	}
}

const kernelLogName = "kernel.log"
