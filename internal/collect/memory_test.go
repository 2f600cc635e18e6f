package collect

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/linux/pseudofs/pseudofstest"
	"rdmascope/internal/snapshot"
)

// countOpens returns a function that says how many files of a folder were opened since its last call.
func countOpens(t *testing.T, dir string) func() int {
	t.Helper()
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	// Closes are watched too, or the kernel would merge two opens of one file.
	if _, err := unix.InotifyAddWatch(fd, dir, unix.IN_OPEN|unix.IN_CLOSE); err != nil {
		t.Fatal(err)
	}
	return func() (opens int) {
		events := make([]byte, 1<<20)
		n, _ := unix.Read(fd, events)
		for events = events[:max(n, 0)]; len(events) > 0; events = events[unix.SizeofInotifyEvent+int(binary.NativeEndian.Uint32(events[12:])):] {
			if binary.NativeEndian.Uint32(events[4:]) == unix.IN_OPEN {
				opens++
			}
		}
		return opens
	}
}

// These reads are firmware commands on mlx5, and are behind the figures in docs/monitor-a-fleet.md.
func TestASurveyReadsEachCounterOnceAndPKeysOnlyAfterAChange(t *testing.T) {
	const port, pkeys, counters = "sys/class/infiniband/mlx5_0/ports/1/", 128, 21
	files := map[string]string{port + "state": "4: ACTIVE", port + "link_layer": "InfiniBand", port + "sm_lid": "0x1"}
	for i := range pkeys {
		files[fmt.Sprint(port, "pkeys/", i)] = "0xffff"
	}
	for i := range counters {
		files[fmt.Sprint(port, "counters/c", i)] = "0"
	}
	dir := pseudofstest.Tree(t, files)
	pkeyReads, counterReads := countOpens(t, filepath.Join(dir, port, "pkeys")), countOpens(t, filepath.Join(dir, port, "counters"))
	write := func(name, text string) func() {
		return func() {
			if err := os.WriteFile(filepath.Join(dir, port, name), []byte(text), 0o644); err != nil {
				t.Error(err)
			}
		}
	}
	synctest.Test(t, func(t *testing.T) {
		root := pseudofs.At(dir)
		collector := Folder(root, root.Sub("sys"), Options{Parts: Standard})
		for i, change := range []func(){func() {}, write("state", "2: INIT"), write("sm_lid", "0x2"), func() { time.Sleep(keptFor) }} {
			change()
			for _, want := range []int{pkeys, 0, 0} {
				s, err := collector.Collect(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				gotPKeys, gotCounters, table := pkeyReads(), counterReads(), s.Devices[0].Ports[0].PKeys
				if gotPKeys != want || gotCounters != counters || len(table.Entries) != pkeys {
					t.Errorf("after change %d: read %d P_Keys, want %d; read %d counters; has %d P_Keys", i, gotPKeys, want, gotCounters, len(table.Entries))
				}
			}
		}
	})
}

func TestADeviceIsOpenedAgainOnlyAfterAChangeOrAFailure(t *testing.T) {
	dir := pseudofstest.Tree(t, map[string]string{"sys/class/net/eth0/mtu": "9000"})
	opened, failure := 0, errors.New("no provider")
	collector := Folder(pseudofs.At(dir), pseudofs.At(dir).Sub("sys"), Options{QueryDevice: func(context.Context, string, func()) (DeviceQuery, error) {
		opened++
		return DeviceQuery{Max: snapshot.Counts{snapshot.KindQP: 7}}, failure
	}})
	collector.live = true
	device := target{name: "mlx5_0"}
	for i, step := range []struct {
		change func()
		want   int
	}{
		{func() {}, 3},
		{func() { failure = nil }, 1},
		{func() {}, 0},
		{func() { device.handle.Index++ }, 1},
		{func() { _ = os.WriteFile(dir+"/sys/class/net/eth0/mtu", []byte("1500"), 0o644) }, 1},
	} {
		step.change()
		opened = 0
		for range 3 {
			r := newRun(collector)
			device.device = &snapshot.Device{Ports: []*snapshot.Port{{Netdev: "eth0"}}}
			r.source(snapshot.SourceMaxima, "", func(s *reading) error { return r.readOpenDevice(s, device) })
		}
		if opened != step.want || device.device.Max[snapshot.KindQP] != 7 {
			t.Errorf("step %d: opened %d times, want %d; maxima %v", i, opened, step.want, device.device.Max)
		}
	}
}
