package doctor

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/snapshot"
)

// view is the host as one process has it. Its Userspace and Network are the host's unless it has its own.
type view struct {
	snapshot.Process
	host *host
	name string
	// shell marks the collector's view, which stands for a job yet to be started. asked marks that of --pid.
	shell, asked bool
	// contained is true inside a container, which may have been given only some devices on purpose.
	contained bool
}

// hostPIDNamespace is PROC_PID_INIT_INO, and hostUserNamespace PROC_USER_INIT_INO: include/linux/proc_ns.h.
const hostPIDNamespace, hostUserNamespace = "pid:[4026531836]", "user:[4026531837]"

func (h *host) findViews() []*view {
	pid := cmp.Or(h.exam.PID, h.Scope.PID)
	var views []*view
	if pid == 0 {
		own := snapshot.Process{Environment: h.Host.Environment, CgroupLimits: h.Host.CgroupLimits}
		if h.Host.Collector != nil {
			own.ProcessState = *h.Host.Collector
		}
		own.PID = 0
		views = append(views, &view{Process: own, name: "the shell that ran rdmascope", shell: true})
	}
	for _, p := range h.Processes {
		if pid == 0 || p.PID == pid {
			views = append(views, &view{Process: *p, name: processName(p.Comm, p.PID), asked: pid != 0})
		}
	}
	for _, v := range views {
		v.host, v.contained = h, v.Userspace != nil || cmp.Or(v.Namespaces["pid"], hostPIDNamespace) != hostPIDNamespace
		if !v.elsewhere("mnt") {
			v.Userspace = cmp.Or(v.Userspace, h.Userspace)
		}
		if !v.elsewhere("net") {
			v.Network = cmp.Or(v.Network, h.Network)
		}
	}
	return views
}

// main is the view that the host as a whole is judged from. It is nil if the host lacks the process asked for.
func (h *host) main() *view {
	if len(h.views) == 0 {
		return nil
	}
	return h.views[0]
}

// network is that of the main view.
func (h *host) network() *snapshot.Network {
	if v := h.main(); v != nil {
		return v.Network
	}
	return h.Network
}

// elsewhere reports whether its namespace of a kind is known not to be the collector's.
func (v *view) elsewhere(kind string) bool {
	own := v.host.Host.Collector
	return own != nil && v.Namespaces[kind] != "" && own.Namespaces[kind] != "" && v.Namespaces[kind] != own.Namespaces[kind]
}

func (v *view) capable(capability uint) bool {
	return v.Capabilities.V&(1<<capability) != 0 && cmp.Or(v.Namespaces["user"], hostUserNamespace) == hostUserNamespace
}

func (v *view) holds(device string) bool {
	return slices.ContainsFunc(v.Files, func(f snapshot.HeldFile) bool { return f.Device == device })
}

func (v *view) stopped() bool {
	return len(v.Threads) > 0 && !slices.ContainsFunc(v.Threads, func(t snapshot.Thread) bool { return !strings.EqualFold(string(t.State), "T") })
}

// library is middleware that is told by its environment which ports and which GID to use.
type library struct {
	indexVariable, portsVariable string
	// selects reports whether a value of portsVariable lets a port be used.
	selects func(value string, p *port) bool
}

func libraries() []library {
	return []library{{"NCCL_IB_GID_INDEX", "NCCL_IB_HCA", ncclSelects}, {"UCX_IB_GID_INDEX", "UCX_NET_DEVICES", ucxSelects}}
}

// ncclSelects reads a list of NAME[:PORT]. Names are prefixes unless it starts with "="; "^" before that inverts it.
func ncclSelects(value string, p *port) bool {
	value, inverted := strings.CutPrefix(value, "^")
	value, exact := strings.CutPrefix(value, "=")
	return inverted != slices.ContainsFunc(strings.Split(value, ","), func(item string) bool {
		name, rest, _ := strings.Cut(strings.TrimSpace(item), ":")
		number, _, _ := strings.Cut(rest, ":")
		return (name == p.device.Name || !exact && name != "" && strings.HasPrefix(p.device.Name, name)) &&
			(number == "" || number == strconv.Itoa(int(p.Number)))
	})
}

func ucxSelects(value string, p *port) bool {
	value, inverted := strings.CutPrefix(value, "^")
	return value == "all" || inverted != slices.ContainsFunc(strings.Split(value, ","), func(item string) bool {
		return item == p.device.Name || item == p.device.Name+":"+strconv.Itoa(int(p.Number))
	})
}

// names reports whether the environment asks for a port, and does not merely leave it in.
func (v *view) names(p *port) bool {
	return slices.ContainsFunc(libraries(), func(l library) bool {
		value := v.Environment[l.portsVariable]
		return value != "all" && !strings.HasPrefix(value, "^") && strings.Contains(value, p.device.Name) && l.selects(value, p)
	})
}

// choice is a GID index that a process has chosen, on one port that it would use.
type choice struct {
	view     *view
	variable string
	index    uint32
	port     *port
}

func (c choice) String() string { return c.variable + "=" + strconv.Itoa(int(c.index)) }

// choices leaves out "auto" and -1, and NCCL's index on InfiniBand, where it has no use for one.
func (v *view) choices() []choice {
	holdsAny := slices.ContainsFunc(v.host.Devices, func(d *snapshot.Device) bool { return v.holds(d.Name) })
	var choices []choice
	for _, l := range libraries() {
		index, err := strconv.ParseUint(strings.TrimSpace(v.Environment[l.indexVariable]), 0, 31)
		if err != nil {
			continue
		}
		for _, p := range v.host.ports {
			selected := !holdsAny || v.holds(p.device.Name)
			if value := v.Environment[l.portsVariable]; value != "" && value != "all" {
				selected = l.selects(value, p)
			}
			if selected && p.active() && p.GIDs != nil && (p.roce() || p.infiniBand() && strings.HasPrefix(l.indexVariable, "UCX")) {
				choices = append(choices, choice{v, l.indexVariable, uint32(index), p})
			}
		}
	}
	return choices
}
