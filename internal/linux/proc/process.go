package proc

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/opt"
	"rdmascope/internal/rdmastack"
	"rdmascope/internal/secret"
	"rdmascope/internal/snapshot"
)

// Process reads a process and its threads.
func (f FS) Process(pid uint32) (snapshot.ProcessState, error) {
	process, err := f.Credentials(pid)
	if err != nil {
		return process, err
	}
	tids, _ := f.dir(pid).Sub("task").Numbers()
	for _, tid := range tids {
		if thread, err := f.Thread(pid, tid); err == nil {
			process.Threads = append(process.Threads, thread)
		}
	}
	return process, nil
}

// Credentials is Process without the threads.
func (f FS) Credentials(pid uint32) (snapshot.ProcessState, error) {
	dir := f.dir(pid)
	text, err := dir.Text("status")
	if err != nil {
		return snapshot.ProcessState{}, err
	}
	status := keyedLines(text)
	process := snapshot.ProcessState{
		PID:          pid,
		Parent:       uint32(status.number("PPid").V),
		Comm:         readComm(dir),
		Limits:       parseLimits(dir.TextOrEmpty("limits")),
		Pinned:       status.kibibytes("VmPin"),
		Locked:       status.kibibytes("VmLck"),
		Capabilities: opt.If(strconv.ParseUint(status.field("CapEff"), 16, 64)),
		Namespaces:   map[string]string{},
	}
	for _, kind := range []string{"cgroup", "ipc", "mnt", "net", "pid", "user", "uts"} {
		if identity, err := dir.Link("ns/" + kind); err == nil {
			process.Namespaces[kind] = identity
		}
	}
	return process, nil
}

func parseLimits(text string) map[string]snapshot.Limit {
	const nameWidth = 26
	limits := map[string]snapshot.Limit{}
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "Max ") || len(line) < nameWidth {
			continue
		}
		values := strings.Fields(strings.ReplaceAll(line[nameWidth:], "unlimited", strconv.FormatUint(snapshot.Unlimited, 10)))
		if len(values) < 2 {
			continue
		}
		soft, softErr := strconv.ParseUint(values[0], 10, 64)
		hard, hardErr := strconv.ParseUint(values[1], 10, 64)
		if softErr == nil && hardErr == nil {
			limits[strings.TrimSpace(line[len("Max "):nameWidth])] = snapshot.Limit{Soft: soft, Hard: hard}
		}
	}
	return limits
}

// Root is the file system as a process sees it.
func (f FS) Root(pid uint32) pseudofs.Dir { return f.dir(pid).Sub("root") }

// Dir is a process's own folder.
func (f FS) Dir(pid uint32) pseudofs.Dir { return f.dir(pid) }

// Environment returns the RDMA-related variables that a process started with, except any whose name is a credential's.
// It takes the process's memory lock, and so can block.
func (f FS) Environment(pid uint32) (map[string]string, error) {
	data, err := f.dir(pid).Bytes("environ")
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for entry := range strings.SplitSeq(string(data), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		if _, repeated := env[name]; !repeated && rdmastack.HasVariable(name) && !secret.IsName(name) {
			env[name] = value
		}
	}
	return env, nil
}

const deviceDir = "/dev/infiniband/"

// DeviceFiles lists the RDMA device files that a process has open.
func (f FS) DeviceFiles(pid uint32) ([]snapshot.DeviceFile, error) {
	dir := f.dir(pid).Sub("fd")
	fds, err := dir.Numbers()
	if len(fds) == 0 && err == nil {
		// A main thread that has ended shows no files, although the others still have them.
		if tids, _ := f.dir(pid).Sub("task").Numbers(); len(tids) > 1 {
			dir = f.dir(pid).Sub("task/" + pseudofs.Name(tids[len(tids)-1]) + "/fd")
			fds, err = dir.Numbers()
		}
	}
	var files []snapshot.DeviceFile
	for _, fd := range fds {
		target, err := dir.Link(pseudofs.Name(fd))
		if err != nil || !strings.Contains(target, deviceDir) {
			continue
		}
		name, deleted := strings.CutSuffix(path.Base(target), " (deleted)")
		if info, err := dir.Stat(pseudofs.Name(fd)); err == nil && info.Mode()&fs.ModeCharDevice != 0 {
			stat := info.Sys().(*syscall.Stat_t)
			files = append(files, snapshot.DeviceFile{FD: fd, Name: name, Deleted: deleted, Number: stat.Rdev, Inode: stat.Ino})
		}
	}
	return files, err
}

// Mapping is a mapping of an RDMA device file.
type Mapping struct{ Start, End, Offset, Inode uint64 }

// Maps is what a process's memory map says about RDMA.
type Maps struct {
	Mappings []Mapping
	// Libraries holds the file names of the RDMA libraries that are loaded, which carry their versions.
	Libraries []string
}

// Maps reads a process's memory map. It takes the process's memory lock, and so can block.
func (f FS) Maps(pid uint32) (Maps, error) {
	data, err := f.dir(pid).Bytes("maps")
	return parseMaps(string(data)), err
}

func parseMaps(text string) Maps {
	var maps Maps
	for line := range strings.Lines(text) {
		slash := strings.IndexByte(line, '/')
		if slash < 0 {
			continue
		}
		file := strings.TrimSpace(line[slash:])
		if strings.Contains(file, deviceDir) {
			if mapping, ok := parseMapping(line[:slash]); ok {
				maps.Mappings = append(maps.Mappings, mapping)
			}
			continue
		}
		name := path.Base(file)
		if rdmastack.HasLibrary(name) && !slices.Contains(maps.Libraries, name) {
			maps.Libraries = append(maps.Libraries, name)
		}
	}
	return maps
}

func parseMapping(line string) (m Mapping, ok bool) {
	fields := strings.Fields(line)
	if len(fields) != 5 {
		return m, false
	}
	ok = true
	number := func(text string, base int) uint64 {
		n, err := strconv.ParseUint(text, base, 64)
		ok = ok && err == nil
		return n
	}
	start, end, _ := strings.Cut(fields[0], "-")
	m = Mapping{number(start, 16), number(end, 16), number(fields[2], 16), number(fields[4], 10)}
	return m, ok && m.End > m.Start
}
