package input

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/gzip"
	"pgregory.net/rapid"

	"rdmascope/internal/collect"
	"rdmascope/internal/event"
	"rdmascope/internal/event/eventtest"
	"rdmascope/internal/input/dumpfile"
	"rdmascope/internal/property"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

// files maps paths to contents. A content that starts with "-> " is a symbolic link.
type files map[string]string

func (f files) under(prefix string) files {
	moved := files{}
	for name, content := range f {
		moved[prefix+name] = content
	}
	return moved
}

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f files) names() []string { return slices.Sorted(maps.Keys(f)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f files) folder(t testing.TB) string {
	dir := t.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return dir
}

// tar puts the members in the given order, or else in that of their names.
func (f files) tar(t testing.TB, order ...string) string {
	if order == nil {
		order = f.names()
	}
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range order {
		header, content := &tar.Header{Name: name, Size: int64(len(f[name]))}, f[name]
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			header, content = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}, ""
		}
		must(t, w.WriteHeader(header))
		_, err := io.WriteString(w, content)
		must(t, err)
	}
	must(t, w.Close())
	return out.String()
}

func (f files) zip(t testing.TB) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, name := range f.names() {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		content, isLink := strings.CutPrefix(f[name], "-> ")
		if isLink {
			header.SetMode(os.ModeSymlink)
		}
		member, err := w.CreateHeader(header)
		must(t, err)
		_, err = io.WriteString(member, content)
		must(t, err)
	}
	must(t, w.Close())
	return out.String()
}

func pack(t testing.TB, how, content string) string {
	return string(compressed(t, how, []byte(content)))
}

func onDisk(t testing.TB, content string) string { return files{"file": content}.folder(t) + "/file" }

func dumpOf(t testing.TB, s *snapshot.Snapshot) string {
	var out bytes.Buffer
	must(t, dumpfile.Write(context.Background(), &out, s))
	return out.String()
}

// unpacked gives a dump's members, and their order.
func unpacked(t testing.TB, dump string) (members files, order []string) {
	stream, err := gzip.NewReader(strings.NewReader(dump))
	must(t, err)
	members = files{}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return members, order
		}
		must(t, err)
		content, err := io.ReadAll(archive)
		must(t, err)
		members[header.Name], order = string(content), append(order, header.Name)
	}
}

// gathered is an EventSink.
type gathered struct{ files, events []string }

func (g *gathered) Begin(file string)  { g.files = append(g.files, file) }
func (g *gathered) Add(e *event.Event) { g.events = append(g.events, e.String()) }

func openAll(names ...string) (*Evidence, *gathered, error) {
	events := &gathered{}
	evidence, err := Open(context.Background(), names, Options{
		Events: events, Snapshots: true, Selection: dumpfile.Everything, Collect: collect.Options{Parts: collect.Standard},
	})
	return evidence, events, err
}

func sample(t testing.TB, name string) string { return string(eventtest.Bytes(t, name)) }

func TestADumpIsTheSameInAnyPacking(t *testing.T) {
	dump := dumpOf(t, snapshottest.Host())
	members, order := unpacked(t, dump)
	slices.Reverse(order[1:])
	for name, path := range map[string]string{
		"as written":                onDisk(t, dump),
		"unpacked":                  members.folder(t),
		"unpacked in a parent":      members.under("case/host/").folder(t),
		"in a folder":               files{"a/dump.tar.gz": dump, "README": "Hello.\n"}.folder(t),
		"behind a link":             files{"latest": "-> " + members.folder(t)}.folder(t),
		"manifest first, mixed":     onDisk(t, members.tar(t, order...)),
		"sorted, xz":                onDisk(t, pack(t, "xz", members.tar(t))),
		"with a prefix, zstd":       onDisk(t, pack(t, "zstd", members.under("./host/").tar(t))),
		"with a climbing prefix":    onDisk(t, members.under("../../").tar(t)),
		"zipped":                    onDisk(t, members.under("host/").zip(t)),
		"in a tar in a zip":         onDisk(t, files{"x.tar": files{"dump": dump}.tar(t)}.zip(t)),
		"in a zip in a gzipped tar": onDisk(t, pack(t, "gzip", files{"x.zip": files{"dump": dump}.zip(t)}.tar(t))),
	} {
		s, warnings, err := OpenOne(t.Context(), path, Options{Selection: dumpfile.Everything})
		if err != nil || warnings != nil || !reflect.DeepEqual(s, snapshottest.Host()) {
			t.Errorf("%s: %v, %v, %+v", name, err, warnings, s)
		}
	}
	s, _, err := OpenOne(t.Context(), "-", Options{Stdin: strings.NewReader(members.zip(t)), Selection: dumpfile.Everything})
	if err != nil || !reflect.DeepEqual(s, snapshottest.Host()) {
		t.Errorf("piped: %v", err)
	}
}

func TestTheOrderOfMembersDoesNotMatter(t *testing.T) {
	members, order := unpacked(t, dumpOf(t, snapshottest.Host()))
	members, order = members.with(files{"trace": sample(t, "scenarios/ok.client.txt")}), append(order, "trace")
	property.Check(t, func(r *rapid.T) {
		events := &gathered{}
		archive := members.tar(t, rapid.Permutation(order).Draw(r, "order")...)
		evidence, err := Open(t.Context(), []string{"-"}, Options{Stdin: strings.NewReader(archive), Events: events, Snapshots: true, Selection: dumpfile.Everything})
		if err != nil || len(evidence.Files) != 2 || !reflect.DeepEqual(evidence.Files[0].Snapshot, snapshottest.Host()) || len(events.events) == 0 {
			r.Fatalf("%v: %+v", err, evidence)
		}
	})
}

func TestOnlyTheSelectedObjectsAreDecoded(t *testing.T) {
	members, order := unpacked(t, dumpOf(t, snapshottest.Host()))
	for name := range members {
		if strings.HasSuffix(name, "/mr.jsonl") {
			members[name] = "not JSON\n"
		}
	}
	for _, path := range []string{onDisk(t, members.tar(t, order...)), members.folder(t)} {
		if _, _, err := OpenOne(t.Context(), path, Options{Selection: dumpfile.Selection{Kinds: []snapshot.Kind{snapshot.KindQP}}}); err != nil {
			t.Error(err)
		}
		if _, _, err := OpenOne(t.Context(), path, Options{Selection: dumpfile.Everything}); !errors.Is(err, dumpfile.ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestASosreportIsTheSameInAnyPacking(t *testing.T) {
	const device = "sys/devices/pci0000:00/0000:00:01.0/infiniband/mlx5_0/"
	report := files{
		"hostname": "-> sos_commands/host/hostname", "sos_commands/host/hostname": "gpu7\n",
		"sos_commands/kernel/uname_-a": "Linux gpu7 5.14.0-427 #1 SMP x86_64\n", "sos_commands/kernel/dmesg": "[    1.500000] first\n[    2.000000] second\n",
		"sys/class/infiniband/mlx5_0": "-> ../../devices/pci0000:00/0000:00:01.0/infiniband/mlx5_0", "sys/class/infiniband/loop": "-> loop",
		device + "ports/1/state": "1: DOWN\n", device + "fw_ver": "-> /etc/hostname",
		"var/log/old-trace": sample(t, "scenarios/ok.client.txt"), "boot/image": "\x00\x00\x00\x01",
	}
	inFolder := report.under("sosreport-gpu7-2026/")
	for name, path := range map[string]string{
		"unpacked": report.folder(t), "in a parent": inFolder.folder(t),
		"tar.xz": onDisk(t, pack(t, "xz", inFolder.tar(t))), "zip": onDisk(t, inFolder.zip(t)), "bare tar": onDisk(t, report.tar(t)),
	} {
		temporary := t.TempDir()
		t.Setenv("TMPDIR", temporary)
		evidence, events, err := openAll(path)
		if err != nil || evidence.Warnings != nil || len(evidence.Files) != 1 || events.files != nil {
			t.Fatalf("%s: %v: %+v", name, err, evidence)
		}
		s := evidence.Files[0].Snapshot
		d := s.Device("mlx5_0")
		got := fmt.Sprint(s.Host.Name, " ", s.Host.Kernel, " ", s.KernelLog, " ", d.Ports[0].State.V, " ", d.Firmware == "")
		if want := "gpu7 5.14.0-427 [[    1.500000] first [    2.000000] second] DOWN true"; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
		if left, _ := os.ReadDir(temporary); len(left) > 0 {
			t.Errorf("%s: %v is left behind", name, left)
		}
	}
}

func TestAFolderOfOddFilesGivesItsEvidenceAndFewWarnings(t *testing.T) {
	content := files{
		"client.txt": "\x00\x00\n" + sample(t, "scenarios/ok.client.txt"), "caf\xe9.pcap": sample(t, "scenarios/all.client.pcap"), "again": "-> client.txt",
		"broken.tar.gz": "\x1f\x8bnot really at all", "garbage.tar.gz": "garbage\n",
		"loop": "-> loop", "up": "-> .", "root": "-> /", "zero": "-> /dev/zero", ".git/trace": sample(t, "scenarios/ok.client.txt"),
		"report.json": "{\n  \"schema\": 1,\n" + sample(t, "scenarios/ok.client.txt"),
	}
	for i := range 100 {
		content[fmt.Sprint("notes/", i)], content[fmt.Sprint("photos/", i)] = "Dear list,\n", "\x89PNG\r\n\x1a\n\x00\x00\x00"
	}
	dir := content.folder(t)
	must(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	evidence, events, err := openAll(dir)
	warnings := strings.Join(evidence.Warnings, "\n")
	if err != nil || len(events.files) != 2 || len(evidence.Files) != 2 || len(evidence.Warnings) != 2 {
		t.Errorf("%v; read %v; warnings:\n%s", err, events.files, warnings)
	}
	for _, want := range []string{"broken.tar.gz: decompressing with gzip", "skipped 101 files of no known format", "garbage.tar.gz"} {
		if !strings.Contains(warnings, want) {
			t.Errorf("no %q in:\n%s", want, warnings)
		}
	}
}

func TestManyDamagedFilesAreCounted(t *testing.T) {
	content := files{"z": sample(t, "scenarios/ok.client.txt")}
	for i := range 50 {
		content[fmt.Sprint(i, ".gz")] = "\x1f\x8bnot really at all"
	}
	evidence, _, err := openAll(content.folder(t))
	if err != nil || len(evidence.Warnings) != maxFoundWarnings+1 || !strings.HasPrefix(evidence.Warnings[maxFoundWarnings], "40 more warnings") {
		t.Errorf("%v: %q", err, evidence.Warnings)
	}
}

func TestOneUnreadableNameIsAnErrorOnlyWhenAlone(t *testing.T) {
	good := eventtest.Path("scenarios/ok.client.txt")
	for name, want := range map[string]string{"absent": "absent: no such file", "/dev/zero": "a device", t.TempDir(): "it holds no dump"} {
		if _, _, err := openAll(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("alone: got %v, want %q", err, want)
		}
		if evidence, _, err := openAll(name, good); err != nil || len(evidence.Warnings) != 1 || !strings.Contains(evidence.Warnings[0], want) {
			t.Errorf("among others: got %v and %q, want %q", err, evidence.Warnings, want)
		}
	}
}

func TestFromWantsOneSnapshot(t *testing.T) {
	dump := dumpOf(t, snapshottest.Host())
	for want, path := range map[string]string{
		"holds 2 snapshots":     files{"a": dump, "b": dump}.folder(t),
		"not an rdmascope dump": eventtest.Path("scenarios/ok.client.txt"),
		"holds no dump":         onDisk(t, files{"manifest.json": `[{"Config":"x"}]`}.tar(t)),
	} {
		if _, _, err := OpenOne(t.Context(), path, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACutArchiveGivesWhatItHas(t *testing.T) {
	trace := sample(t, "scenarios/loopback.txt")
	content := files{"a": trace, "b": trace, "c": sample(t, "recordings/mixed-6.1.v6.dat")}
	_, whole, _ := openAll(content.folder(t))
	archive := content.tar(t)
	for name, data := range map[string]string{"tar": archive, "tar.gz": pack(t, "gzip", archive), "tar.xz": pack(t, "xz", archive), "zip": content.zip(t)} {
		evidence, events, err := openAll(onDisk(t, data[:len(data)*9/10]))
		if err != nil || len(events.files) != 3 || !strings.Contains(strings.Join(evidence.Warnings, " "), "cut short") {
			t.Errorf("%s: %v; read %v; warnings %q", name, err, events.files, evidence.Warnings)
		}
		for _, line := range events.events {
			if !slices.Contains(whole.events, line) {
				t.Fatalf("%s: made up %s", name, line)
			}
		}
	}
}

func TestACutDumpIsNeverTakenForWhole(t *testing.T) {
	dump := dumpOf(t, snapshottest.Host())
	usable := 0
	for size := 2; size < len(dump); size += 7 {
		s, warnings, err := OpenOne(t.Context(), "-", Options{Stdin: strings.NewReader(dump[:size]), Selection: dumpfile.Everything})
		if !strings.Contains(fmt.Sprint(warnings, err), "cut short") {
			t.Fatalf("%d of %d bytes: %v, %v", size, len(dump), warnings, err)
		}
		if err != nil {
			continue
		}
		usable++
		for device, whole := range snapshottest.Host().Samples[len(s.Samples)-1].Devices {
			for kind, objects := range whole.Objects {
				missing := slices.ContainsFunc(s.Missing(snapshot.ObjectSource(kind)), func(source snapshot.Source) bool { return source.Subject == device })
				if !missing && !reflect.DeepEqual(s.Latest().Device(device).Objects[kind], objects) {
					t.Fatalf("%d bytes: the %ss of %s differ, and are not said to be missing", size, kind, device)
				}
			}
		}
	}
	if usable == 0 {
		t.Error("no cut dump gave anything")
	}
}

func TestAnInterruptEndsTheWaitForInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	silent, writer := io.Pipe()
	defer writer.Close()
	go func() {
		_, _ = io.WriteString(writer, "a line\n") // it returns once Open is reading
		cancel()
	}()
	if _, err := Open(ctx, []string{"-"}, Options{Stdin: silent, Events: &gathered{}}); !errors.Is(err, ErrInterrupted) {
		t.Errorf("got %v", err)
	}
}

func FuzzOpen(f *testing.F) {
	content := files{"a/trace": sample(f, "scenarios/no-listener.client.txt"), "a/link": "-> trace", "b/sys/class/infiniband/x/fw_ver": "1\n"}
	for _, seed := range []string{content.tar(f), content.zip(f), pack(f, "xz", content.tar(f)), dumpOf(f, snapshottest.Host())} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		evidence, err := Open(t.Context(), []string{"-"}, Options{Stdin: bytes.NewReader(data), Events: &gathered{}, Snapshots: true})
		if err == nil && len(evidence.Files) == 0 {
			t.Error("neither evidence nor an error")
		}
	})
}
