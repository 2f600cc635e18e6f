package proc

import (
	"bytes"
	"strconv"
	"strings"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// Modules lists the loaded modules: kernel/module/procfs.c. The error is fs.ErrNotExist if the kernel can load none.
func (f FS) Modules() ([]snapshot.Module, error) {
	text, err := f.root.Text("modules")
	var modules []snapshot.Module
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 5 {
			continue
		}
		_, taint, _ := strings.Cut(line, "(")
		modules = append(modules, snapshot.Module{
			Taint:      strings.Trim(taint, ")+-\n"),
			Name:       fields[0],
			References: opt.If(strconv.ParseUint(fields[2], 10, 64)),
			UsedBy:     strings.FieldsFunc(fields[3], func(r rune) bool { return r == ',' || r == '-' }),
			State:      fields[4],
		})
	}
	return modules, err
}

// Mount is a mounted file system.
type Mount struct{ Point, Type, Options string }

// Mounts lists our own mounts.
func (f FS) Mounts() []Mount {
	var mounts []Mount
	for line := range strings.Lines(f.root.TextOrEmpty("self/mounts")) {
		if fields := strings.Fields(line); len(fields) >= 4 && strings.HasPrefix(fields[1], "/") {
			mounts = append(mounts, Mount{unescapeMount(fields[1]), fields[2], fields[3]})
		}
	}
	return mounts
}

func unescapeMount(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(field)
}

// HasSymbol reports whether the kernel or a loaded module has a function.
func (f FS) HasSymbol(name string) (bool, error) {
	data, err := f.root.Bytes("kallsyms")
	return bytes.Contains(data, []byte(" "+name+"\n")) || bytes.Contains(data, []byte(" "+name+"\t")), err
}

// NFSMount is an NFS mount over RDMA.
type NFSMount struct {
	Export, Point, Options string
	// Transports holds the statistics of each of its connections.
	Transports []map[string]uint64
}

// rdmaTransportFields names the numbers of an "xprt: rdma" line: xprt_rdma_print_stats in net/sunrpc/xprtrdma/transport.c.
var rdmaTransportFields = []string{
	"port", "bind_count", "connect_count", "connect_time", "idle_time", "sends", "recvs", "bad_xids", "req_u", "bklog_u",
	"read_chunk_count", "write_chunk_count", "reply_chunk_count", "total_rdma_request", "total_rdma_reply",
	"pullup_copy_count", "fixup_copy_count", "hardway_register_count", "failed_marshal_count", "bad_reply_count",
	"nomsg_call_count", "mrs_recycled", "mrs_orphaned", "mrs_allocated", "local_inv_needed", "empty_sendctx_q",
	"reply_waits_for_send",
}

// NFSMounts lists the NFS/RDMA mounts. It sends nothing to their servers.
func (f FS) NFSMounts() ([]NFSMount, error) {
	text, err := f.root.Text("self/mountstats")
	return parseMountStats(text), err
}

func parseMountStats(text string) []NFSMount {
	var mounts []NFSMount
	for section := range strings.SplitSeq("\n"+text, "\ndevice ") {
		var mount NFSMount
		for line := range strings.Lines(section) {
			switch fields := strings.Fields(line); {
			case len(fields) >= 4 && fields[1] == "mounted":
				mount.Export, mount.Point = unescapeMount(fields[0]), unescapeMount(fields[3])
			case len(fields) == 2 && fields[0] == "opts:":
				mount.Options = fields[1]
			case len(fields) > 2 && fields[0] == "xprt:" && fields[1] == "rdma":
				mount.Transports = append(mount.Transports, nameNumbers(rdmaTransportFields, fields[2:]))
			}
		}
		if len(mount.Transports) > 0 {
			mounts = append(mounts, mount)
		}
	}
	return mounts
}

func nameNumbers(names, numbers []string) map[string]uint64 {
	named := map[string]uint64{}
	for i, text := range numbers[:min(len(numbers), len(names))] {
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			named[names[i]] = n
		}
	}
	return named
}
