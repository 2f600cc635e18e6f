package input

import (
	"encoding/binary"
	"hash/crc32"
	"runtime"
	"strings"
	"testing"

	"rdmascope/internal/input/tracedat"
	"rdmascope/internal/snapshot/snapshottest"
)

// greedyXZ is the start of an xz file whose block asks for a dictionary of 4 GiB.
func greedyXZ() string {
	summed := func(data string) string {
		return string(binary.LittleEndian.AppendUint32([]byte(data), crc32.ChecksumIEEE([]byte(data))))
	}
	return "\xfd7zXZ\x00" + summed("\x00\x01") + summed("\x02\x00\x21\x01\x28\x00\x00\x00") + "\x01\x00\x00x\x00"
}

// greedyTrace is a trace.dat whose CPUs each have a page of 1 MiB, a step after the one before.
func greedyTrace(cpus, step int) string {
	const pageSize = 1 << 20
	le := binary.LittleEndian
	header := "field: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\nfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n"
	b := le.AppendUint32([]byte(tracedat.Magic+"6\x00\x00\x08"), pageSize)
	b = append(le.AppendUint64(append(b, "header_page\x00"...), uint64(len(header))), header+"header_event\x00"...)
	b = append(le.AppendUint32(append(b, make([]byte, 8+4+4+4+4+8)...), uint32(cpus)), "flyrecord\x00"...)
	for cpu := range cpus {
		b = le.AppendUint64(le.AppendUint64(b, uint64(cpu*step)), pageSize)
	}
	return string(b) + strings.Repeat("\x00", pageSize+cpus*step)
}

func TestSmallFilesThatWouldTakeMuchMemoryAreRefused(t *testing.T) {
	members, order := unpacked(t, dumpOf(t, snapshottest.Host()))
	dumpWith := func(name, content string) string {
		if _, ok := members[name]; !ok {
			t.Fatalf("the dump has no %s", name)
		}
		return members.with(files{name: content}).tar(t, order...)
	}
	list := func(element string, n int) string { return "[" + strings.Repeat(element+",", n) + element + "]" }
	nested := sample(t, "scenarios/ok.client.txt")
	for range maxArchives + 1 {
		nested = files{"inner": nested}.tar(t)
	}
	for name, c := range map[string]struct{ data, want string }{
		"xz dictionary":    {greedyXZ(), "limit of 128 MiB"},
		"zstd window":      {"\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00x", "limit of 128 MiB"},
		"overlapping CPUs": {pack(t, "gzip", greedyTrace(400, 0)), "overlap"},
		"empty processes":  {dumpWith("processes.json", list("{}", 2<<20)), "processes.json: the input is too large"},
		"null functions":   {dumpWith("pci.json", list("null", 1<<20)), "limit"},
		"numbers for PCI":  {dumpWith("pci.json", list("0", 1<<20)), "limit"},
		"empty sources":    {dumpWith("manifest.json", `{"format":"rdmascope-dump","version":1,"sources":`+list("{}", 1<<20)+"}"), "limit"},
		"padded processes": {pack(t, "zstd", dumpWith("processes.json", list("{}"+strings.Repeat(" ", 30), 1<<18))), "limit"},
		"many objects":     {pack(t, "zstd", dumpWith("samples/2/mlx5_4/qp.jsonl", strings.Repeat(`{"kind":"qp"}`+"\n", 1<<20))), "limit"},
		"a deep member":    {pack(t, "zstd", files{strings.Repeat("a/", 400_000) + "b": "x"}.tar(t)), "limit"},
		"nested archives":  {nested, "limit of 5"},
	} {
		path := onDisk(t, c.data)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := openAll(path)
		runtime.ReadMemStats(&after)
		// This counts all that was allocated, and so several times what was in use at once.
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || !strings.Contains(err.Error(), c.want) || allocated > 256 {
			t.Errorf("%s: allocated %d MiB, and got %.300v; want %q", name, allocated, err, c.want)
		}
	}
}

func TestARefusedFileLeavesTheBudgetToTheOthers(t *testing.T) {
	dump := dumpOf(t, snapshottest.Host())
	members, order := unpacked(t, dump)
	members["kernel.log"] = strings.Repeat("<4>[1.0] x\n", 1<<20)
	evidence, _, err := openAll(files{"a": pack(t, "zstd", members.tar(t, order...)), "b": dump}.folder(t))
	if err != nil || len(evidence.Snapshots()) != 1 || len(evidence.Warnings) != 1 || !strings.Contains(evidence.Warnings[0], "limit") {
		t.Errorf("%v: %q", err, evidence.Warnings)
	}
}
