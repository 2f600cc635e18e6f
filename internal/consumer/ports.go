package consumer

import (
	"strconv"
	"strings"
)

// PortChooser is a library that is told by its environment which ports, GID and partition to use.
type PortChooser struct {
	PortsVariable, GIDIndexVariable, PKeyVariable string
	// GIDIndexOnInfiniBand is set if it uses the GID index on InfiniBand too, and not only on RoCE.
	GIDIndexOnInfiniBand bool

	// selects reports whether a value of PortsVariable lets a port be used.
	selects func(value, device string, port uint32) bool
	// pkey gives the value of PKeyVariable that chooses an entry of the P_Key table.
	pkey func(index uint32, key uint16) string
}

// PortChoosers lists the libraries that choose ports.
func PortChoosers() (choosers []*PortChooser) {
	for _, c := range All() {
		if c.Ports != nil {
			choosers = append(choosers, c.Ports)
		}
	}
	return choosers
}

// Restricts reports whether the environment limits the ports that the library may use.
func (p *PortChooser) Restricts(environment map[string]string) bool {
	value := environment[p.PortsVariable]
	return value != "" && value != "all"
}

// Selects reports whether the environment lets the library use a port.
func (p *PortChooser) Selects(environment map[string]string, device string, port uint32) bool {
	return !p.Restricts(environment) || p.selects(environment[p.PortsVariable], device, port)
}

// Names reports whether the environment asks for a port by its device's full name, and does not merely allow it.
func (p *PortChooser) Names(environment map[string]string, device string, port uint32) bool {
	value := environment[p.PortsVariable]
	return p.Restricts(environment) && !strings.HasPrefix(value, "^") && strings.Contains(value, device) && p.selects(value, device, port)
}

// GIDIndex is the index that the environment sets. It is false if the library chooses, as with "auto" or -1.
func (p *PortChooser) GIDIndex(environment map[string]string) (uint32, bool) {
	index, err := strconv.ParseUint(strings.TrimSpace(environment[p.GIDIndexVariable]), 0, 31)
	return uint32(index), err == nil
}

// PKeyAssignment gives the assignment, such as "NCCL_IB_PKEY=1", that chooses an entry of the P_Key table.
func (p *PortChooser) PKeyAssignment(index uint32, key uint16) string {
	return p.PKeyVariable + "=" + p.pkey(index, key)
}

// ChoosesPKey reports whether the environment chooses that entry.
func (p *PortChooser) ChoosesPKey(environment map[string]string, index uint32, key uint16) bool {
	// The number is an index to one library and a key to another, so it is tried as both.
	n, err := strconv.ParseUint(strings.TrimSpace(environment[p.PKeyVariable]), 0, 16)
	return err == nil && p.pkey(uint32(n), uint16(n)) == p.pkey(index, key)
}
