package query

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/snapshot"
)

// Link selects devices and ports. The zero Link selects all.
type Link struct {
	Device string
	// Port is 0 for all of the device's.
	Port uint32
	// Portless selects the objects that have no port yet.
	Portless bool
	// badPort is a port that no device can have. It is refused in Check, which can say what exists.
	badPort string
}

// ParseLink reads DEV, DEV/, DEV/PORT or DEV/-.
func ParseLink(word string) (Link, error) {
	device, port, _ := strings.Cut(word, "/")
	link := Link{Device: device, Portless: port == "-"}
	if device == "" {
		return link, fmt.Errorf("%q names no device: write DEV or DEV/PORT", word)
	}
	if number, err := strconv.ParseUint(port, 10, 32); err == nil && number > 0 {
		link.Port = uint32(number)
	} else if port != "" && !link.Portless {
		link.Port, link.badPort = ^uint32(0), port
	}
	return link, nil
}

// ParseLinkArgs reads the words after dev, link or stat: [show] [link|dev] [LINK].
func ParseLinkArgs(words []string) (Link, error) {
	words = withoutShow(words)
	if len(words) == 2 && (words[0] == "link" || words[0] == "dev") {
		words = words[1:]
	}
	switch len(words) {
	case 0:
		return Link{}, nil
	case 1:
		return ParseLink(words[0])
	}
	return Link{}, fmt.Errorf("cannot make sense of %q: this command only shows, and takes one DEV or DEV/PORT", strings.Join(words, " "))
}

// withoutShow drops the verb, which iproute2 lets one shorten.
func withoutShow(words []string) []string {
	if len(words) > 0 && slices.Contains([]string{"s", "sh", "sho", "show", "list"}, words[0]) {
		return words[1:]
	}
	return words
}

// Check refuses a device or port that the snapshot lacks, and lists those that it has.
func (l Link) Check(s *snapshot.Snapshot) error {
	device := s.Device(l.Device)
	switch {
	case l.Device == "":
		return nil
	case slices.Contains(s.Scope.Excluded, l.Device):
		return fmt.Errorf("%s is excluded by --exclude-device", l.Device)
	case device == nil:
		return fmt.Errorf("no device %q: %s", l.Device, whatExists(s.Devices...))
	case l.badPort != "":
		return fmt.Errorf("%s has no port %s: %s", l.Device, l.badPort, whatExists(device))
	case l.Port != 0 && device.Port(l.Port) == nil:
		return fmt.Errorf("%s has no port %d: %s", l.Device, l.Port, whatExists(device))
	}
	return nil
}

func whatExists(devices ...*snapshot.Device) string {
	var names []string
	for _, device := range devices {
		if len(device.Ports) == 0 {
			names = append(names, device.Name)
		}
		for _, port := range device.Ports {
			names = append(names, LinkName(device.Name, port.Number))
		}
	}
	switch len(names) {
	case 0:
		return "there are no RDMA devices"
	case 1:
		return "there is only " + names[0]
	}
	return "there are " + strings.Join(names, ", ")
}

// LinkName writes DEV/PORT.
func LinkName(device string, port uint32) string {
	return device + "/" + strconv.FormatUint(uint64(port), 10)
}

// Devices gives the selected devices.
func (l Link) Devices(s *snapshot.Snapshot) []*snapshot.Device {
	return slices.DeleteFunc(slices.Clone(s.Devices), func(d *snapshot.Device) bool { return l.Device != "" && d.Name != l.Device })
}

// Ports gives a selected device's selected ports.
func (l Link) Ports(device *snapshot.Device) []*snapshot.Port {
	return slices.DeleteFunc(slices.Clone(device.Ports), func(p *snapshot.Port) bool { return !l.hasPort(p.Number) })
}

func (l Link) hasPort(port uint32) bool {
	if l.Portless {
		return port == 0
	}
	return l.Port == 0 || l.Port == port
}
