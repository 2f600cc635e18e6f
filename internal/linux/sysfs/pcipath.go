package sysfs

import (
	"path"
	"strings"
)

// PCIPath leads from the sysfs root to a PCI function, through every bridge above it.
type PCIPath string

// Address is the function's address, such as 0000:82:00.0.
func (p PCIPath) Address() string {
	if p == "" {
		return ""
	}
	return path.Base(string(p))
}

// Bridge is the path of the bridge above, or "" at a root port.
func (p PCIPath) Bridge() PCIPath { return pciPathIn(path.Dir(string(p))) }

// pciPathIn cuts a link's target down to the last PCI function on it.
func pciPathIn(target string) PCIPath {
	_, below, found := strings.Cut(target, "devices/")
	for ; found && below != "." && below != "/"; below = path.Dir(below) {
		if name := path.Base(below); strings.Count(name, ":") == 2 && strings.Index(name, ".") == len(name)-2 {
			return PCIPath("devices/" + below)
		}
	}
	return ""
}
