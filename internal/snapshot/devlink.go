package snapshot

import (
	"time"

	"rdmascope/internal/opt"
)

// Devlink is an adapter's devlink instance.
type Devlink struct {
	DevlinkHandle
	DevlinkInfo
	// Parent is the PCI function of an auxiliary device.
	Parent    string           `json:"parent,omitempty"`
	Reporters []HealthReporter `json:"reporters,omitempty"`
}

// DevlinkHandle names a devlink instance, such as bus "pci" and device "0000:82:00.0".
type DevlinkHandle struct {
	Bus    string `json:"bus"`
	Device string `json:"device"`
}

// DevlinkInfo is what a driver says of its hardware and firmware.
type DevlinkInfo struct {
	Driver string `json:"driver,omitempty"`
	// Versions is keyed like "running.fw.version". A stored version that differs waits for a reset.
	Versions map[string]string `json:"versions,omitempty" redact:"keep"`
}

// HealthReporter is a health reporter.
type HealthReporter struct {
	Name string `json:"name"`
	// Port is set on a reporter of one port.
	Port       opt.Value[uint32] `json:"port,omitzero"`
	Healthy    bool              `json:"healthy"`
	Errors     uint64            `json:"errors"`
	Recoveries uint64            `json:"recoveries"`
	HasDump    bool              `json:"has_dump,omitempty"`
	DumpTime   time.Time         `json:"dump_time,omitzero"`
}
