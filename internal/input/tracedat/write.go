package tracedat

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"

	"rdmascope/internal/input/ring"
)

// Header is all that a reader needs besides the pages.
type Header struct {
	Geometry                 ring.Geometry
	PageHeader, RecordHeader string
	Formats                  map[string][]string // format files by system
	Clock                    string
	TaskNames                map[int32]string
}

// CPUData is one CPU's pages.
type CPUData struct {
	Pages int
	Data  io.Reader
}

// Write makes a version 6 file, which every trace-cmd reads. cpus is indexed by CPU number.
func Write(w io.Writer, h *Header, cpus []CPUData) error {
	order, pageSize := h.Geometry.Order(), h.Geometry.PageSize
	b := append([]byte(Magic+"6\x00"), 0, byte(h.Geometry.LongSize))
	if h.Geometry.BigEndian {
		b[len(b)-2] = 1
	}
	b = order.AppendUint32(b, uint32(pageSize))
	sized := func(text string) { b = append(order.AppendUint64(b, uint64(len(text))), text...) }
	formats := func(texts []string) {
		b = order.AppendUint32(b, uint32(len(texts)))
		for _, text := range texts {
			sized(text)
		}
	}

	b = append(b, "header_page\x00"...)
	sized(h.PageHeader)
	b = append(b, "header_event\x00"...)
	sized(h.RecordHeader)
	formats(h.Formats["ftrace"])
	systems := slices.DeleteFunc(slices.Sorted(maps.Keys(h.Formats)), func(s string) bool { return s == "ftrace" })
	b = order.AppendUint32(b, uint32(len(systems)))
	for _, system := range systems {
		b = append(b, system+"\x00"...)
		formats(h.Formats[system])
	}
	b = order.AppendUint32(order.AppendUint32(b, 0), 0) // no kernel symbols, no printk formats
	var names []byte
	for _, pid := range slices.Sorted(maps.Keys(h.TaskNames)) {
		names = fmt.Appendf(names, "%d %s\n", pid, h.TaskNames[pid])
	}
	sized(string(names))

	// "trace-cmd convert" needs the clock, which is named in an option and again after the table of CPUs.
	clock := "[" + h.Clock + "]"
	b = append(order.AppendUint32(b, uint32(len(cpus))), labelOptions...)
	b = append(order.AppendUint32(order.AppendUint16(b, optionClock), uint32(len(clock)+1)), clock+"\x00"...)
	b = append(order.AppendUint16(b, optionDone), labelPages...)
	start := roundUp(len(b)+16*len(cpus)+8+len(clock), pageSize)
	offset := start
	for _, cpu := range cpus {
		b = order.AppendUint64(order.AppendUint64(b, uint64(offset)), uint64(cpu.Pages*pageSize))
		offset += cpu.Pages * pageSize
	}
	sized(clock)

	out := bufio.NewWriterSize(w, 1<<20)
	out.Write(append(b, make([]byte, start-len(b))...))
	for _, cpu := range cpus {
		if _, err := io.CopyN(out, cpu.Data, int64(cpu.Pages*pageSize)); err != nil {
			return err
		}
	}
	return out.Flush()
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
