package state

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
	"rdmascope/internal/text"
)

func known[T comparable](v T) opt.Value[T] {
	var zero T
	return opt.Value[T]{V: v, OK: v != zero}
}

func capabilities(flags opt.Value[uint64], names func(uint64) []string) opt.Value[[]string] {
	return opt.Value[[]string]{V: names(flags.V), OK: flags.OK}
}

// Devices prints one row a device, and with details a block for each.
func Devices(w io.Writer, format Format, devices []*snapshot.Device) error {
	if format.JSON {
		return writeRecords(w, format, len(devices), func(i int, r *record) { r.deviceAttributes(devices[i], format.Details > 0) })
	}
	style := text.StyleFor(w)
	table := text.Table{Header: []string{"DEV", "TYPE", "PROTOCOL", "PORTS", "DRIVER", "MODEL", "FIRMWARE", "NODE-GUID", "PCI", "NOTE"}, ColourOf: colourOfState}
	var rows [][]string
	for _, d := range devices {
		note := map[snapshot.Presence]string{snapshot.Removing: "being removed", snapshot.OtherNamespace: "in another network namespace"}[d.Presence]
		rows = append(rows, []string{
			d.Name, show(known(d.NodeType)), orNone(d.Protocol), strconv.Itoa(len(d.Ports)), orNone(d.Driver), orNone(d.Model),
			orNone(d.Firmware), show(d.NodeGUID), orNone(d.PCI), orNone(note),
		})
	}
	dropEmptyColumns(&table, rows)
	err := table.Write(w, style)
	for i := 0; err == nil && format.Details > 0 && i < len(devices); i++ {
		d := devices[i]
		var nodes []string
		for _, node := range d.CharDevices {
			nodes = append(nodes, node.Name)
		}
		err = writeBlock(w, d.Name, [][2]string{
			{"description", d.Description}, {"board", d.BoardID}, {"revision", d.Revision}, {"parent", d.Parent},
			{"system image GUID", show(d.SysImageGUID)}, {"device files", strings.Join(nodes, " ")},
			{"adaptive moderation", query.OnOff(d.AdaptiveModeration).String()},
			{"capabilities", strings.Join(capabilities(d.Capabilities, ib.DeviceCapabilities).V, " ")},
		})
	}
	return err
}

// writeBlock prints a title, and those of its labelled values that are known.
func writeBlock(w io.Writer, title string, lines [][2]string) error {
	table := text.Table{Indent: "  "}
	for _, line := range lines {
		if line[1] != "" && line[1] != none {
			table.Add(line[0], line[1])
		}
	}
	return writeSections(w, section{title, &table})
}

func (r *record) deviceAttributes(d *snapshot.Device, details bool) {
	r.device(d)
	put(r, "node_type", known(d.NodeType))
	r.text("protocol", string(d.Protocol))
	r.text("fw", d.Firmware)
	put(r, "node_guid", d.NodeGUID)
	put(r, "sys_image_guid", d.SysImageGUID)
	put(r, "adaptive-moderation", d.AdaptiveModeration)
	r.text("parent", d.Parent)
	r.number("ports", uint64(len(d.Ports)))
	r.text("driver", d.Driver)
	r.text("hca_type", d.Model)
	r.text("board_id", d.BoardID)
	r.text("node_desc", d.Description)
	r.text("pci", d.PCI)
	r.text("presence", string(d.Presence))
	if details {
		put(r, "caps", capabilities(d.Capabilities, ib.DeviceCapabilities))
	}
}

type devicePort struct {
	device *snapshot.Device
	*snapshot.Port
}

func (p devicePort) name() string { return query.LinkName(p.device.Name, p.Number) }

// Links prints one row a port, and with details each one's GID and P_Key tables.
func Links(w io.Writer, format Format, s *snapshot.Snapshot, link query.Link) error {
	var ports []devicePort
	for _, device := range link.Devices(s) {
		for _, port := range link.Ports(device) {
			ports = append(ports, devicePort{device, port})
		}
	}
	if format.JSON {
		return writeRecords(w, format, len(ports), func(i int, r *record) { r.port(ports[i], format.Details > 0) })
	}
	table := text.Table{Header: []string{"DEV/PORT", "STATE", "PHYSICAL", "LINK-LAYER", "RATE", "NETDEV", "LID", "SM-LID"}, ColourOf: colourOfState}
	var rows [][]string
	for _, p := range ports {
		rows = append(rows, []string{
			p.name(), show(p.State), show(p.PhysState), orNone(p.LinkLayer), orNone(p.Rate), orNone(p.Netdev), show(p.LID), show(p.SMLID),
		})
	}
	dropEmptyColumns(&table, rows)
	err := table.Write(w, text.StyleFor(w))
	for i := 0; err == nil && format.Details > 0 && i < len(ports); i++ {
		err = writePortDetails(w, ports[i])
	}
	return err
}

func writePortDetails(w io.Writer, p devicePort) error {
	err := writeBlock(w, p.name(), [][2]string{
		{"subnet prefix", show(p.SubnetPrefix)}, {"LMC", show(p.LMC)},
		{"capabilities", strings.Join(capabilities(p.Capabilities, ib.PortCapabilities).V, " ")},
	})
	if err != nil {
		return err
	}
	err = writeTable(w, "GID", p.GIDs, []string{"INDEX", "GID", "TYPE", "NETDEV", "IPV4"}, func(gid snapshot.GID) []string {
		ipv4 := opt.Value[fmt.Stringer]{V: gid.Addr.Unmap(), OK: gid.Addr.Is4In6()}
		return []string{fmt.Sprint(gid.Index), gid.Addr.StringExpanded(), orNone(gid.Type), orNone(gid.Netdev), show(ipv4)}
	})
	if err != nil {
		return err
	}
	return writeTable(w, "P_Key", p.PKeys, []string{"INDEX", "P_KEY", "MEMBERSHIP"}, func(key snapshot.PKey) []string {
		membership := "limited"
		if key.FullMember() {
			membership = "full"
		}
		return []string{fmt.Sprint(key.Index), fmt.Sprintf("0x%04x", key.Key), membership}
	})
}

func writeTable[T snapshot.GID | snapshot.PKey](w io.Writer, name string, entries *snapshot.Table[T], header []string, cells func(T) []string) error {
	if entries == nil {
		_, err := fmt.Fprintf(w, "  %s table: not available\n", name)
		return err
	}
	if _, err := fmt.Fprintf(w, "  %s table: %d of %d filled\n", name, len(entries.Entries), entries.Size); err != nil || len(entries.Entries) == 0 {
		return err
	}
	table := text.Table{Header: header, RightAligned: map[int]bool{0: true}, Indent: "    "}
	var rows [][]string
	for _, entry := range entries.Entries {
		rows = append(rows, cells(entry))
	}
	dropEmptyColumns(&table, rows)
	return table.Write(w, text.StyleFor(w))
}

func (r *record) port(p devicePort, details bool) {
	r.device(p.device)
	r.number("port", uint64(p.Number))
	put(r, "subnet_prefix", p.SubnetPrefix)
	put(r, "lid", p.LID)
	put(r, "sm_lid", p.SMLID)
	put(r, "lmc", p.LMC)
	put(r, "state", p.State)
	put(r, "physical_state", p.PhysState)
	r.text("netdev", p.Netdev)
	put(r, "netdev_index", known(p.NetdevIndex))
	r.text("link_layer", string(p.LinkLayer))
	r.text("rate", string(p.Rate))
	if details {
		put(r, "caps", capabilities(p.Capabilities, ib.PortCapabilities))
		put(r, "gids", known(p.GIDs))
		put(r, "pkeys", known(p.PKeys))
	}
}
