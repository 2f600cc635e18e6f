package test

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"rdmascope/internal/lab"
	"rdmascope/internal/lab/labtest"
)

// imitatingSpec builds the kernel that has the imitations. Its guests boot with a plain rxe0.
func imitatingSpec(t testing.TB) labtest.Spec {
	t.Helper()
	labtest.Kernel(t, labtest.Debug)
	built, err := labtest.Store(t).Imitating(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return labtest.Spec{Kernel: built.Image, Driver: lab.RXE}
}

// imitating lends a guest whose only device is a new one of an imitation, named imitation.Device().
func imitating(t testing.TB, imitation lab.Imitation) *labtest.Machine {
	t.Helper()
	g := labtest.Guest(t, imitatingSpec(t))
	g.MustRun(t, fmt.Sprintf("rdma link delete rxe0; rdma link add %s type %s netdev lab0", imitation.Device(), imitation))
	t.Cleanup(func() {
		if !t.Failed() { // the guest of a failed test is not used again
			g.MustRun(t, fmt.Sprintf(`
				for switch in /sys/module/rdma_rxe/parameters/imitate_*; do echo N > $switch; done
				echo 1 > /sys/class/infiniband/%s/device/remove
				rdma link add rxe0 type rxe netdev lab0`, imitation.Device()))
		}
	})
	return g
}

// bitsAt reads a field of a big-endian firmware structure, by its offset and width in bits.
func bitsAt(context []byte, offset, width int) uint32 {
	return binary.BigEndian.Uint32(context[offset/32*4:]) >> (32 - offset%32 - width) & (1<<width - 1)
}

// rawContext takes iproute2's JSON for one object, and returns the payload of its resource segment.
func rawContext(t *testing.T, listing string) []byte {
	t.Helper()
	var raw []byte
	for _, n := range decodeAs[[]struct{ Data []int }](t, listing)[0].Data {
		raw = append(raw, byte(n))
	}
	var types []uint16
	var segments [][]byte
	for len(raw) > 0 {
		size := 4 * int(binary.BigEndian.Uint16(raw))
		if size == 0 || size > len(raw) {
			t.Fatalf("a segment of %d bytes in %x", size, raw)
		}
		types, segments, raw = append(types, binary.BigEndian.Uint16(raw[2:])), append(segments, raw[:size]), raw[size:]
	}
	if len(types) != 4 || types[0] != 0xfffe || types[1] != 0xfffa || types[3] != 0xfffb {
		t.Fatalf("segments of the types %x", types)
	}
	return segments[2][16:]
}

// iproute2 is the witness here, so that the imitation is not judged by the code that it is there to test.
func TestImitatedMLX5GivesLiveRawContexts(t *testing.T) {
	t.Parallel()
	g := imitating(t, lab.MLX5)
	startHolder(t, g, "", "mlx5_0 queues")
	type listedQP struct {
		LQPN, RQPN uint32
		RQPSN      uint32 `json:"rq-psn"`
	}
	qps := decodeAs[[]listedQP](t, g.MustRun(t, "rdma -j res show qp type RC"))
	client, server := qps[0], qps[1]
	cq := decodeAs[[]struct {
		CQN  int
		Comm string
	}](t, g.MustRun(t, "rdma -j res show cq"))[1]
	out := runEach(t, g,
		fmt.Sprintf("rdma -j res show qp link mlx5_0/1 lqpn %d -r", client.LQPN),
		fmt.Sprintf("rdma -j res show cq dev mlx5_0 cqn %d -r", cq.CQN),
		"cat /sys/class/infiniband/mlx5_0/ports/1/hw_counters/out_of_buffer")
	qpc, cqc := rawContext(t, out[0])[24:], rawContext(t, out[1])[16:]
	// The holder's client has posted 5 receives and 4 sends, of which the server had a receive for one.
	for _, field := range []struct {
		name      string
		got, want uint32
	}{
		{"state", bitsAt(qpc, 0, 4), 3},
		{"mtu", bitsAt(qpc, 0x40, 3), 3},
		{"remote_qpn", bitsAt(qpc, 0xa8, 24), client.RQPN},
		{"ack_timeout", bitsAt(qpc, 0x100, 5), 17},
		{"retry_count", bitsAt(qpc, 0x38d, 3), 7},
		{"cur_rnr_retry", bitsAt(qpc, 0x395, 3), 7},
		{"last_acked_psn", bitsAt(qpc, 0x448, 24), (server.RQPSN - 1) & 0xffffff},
		{"hw_sq_wqebb_counter", bitsAt(qpc, 0x5a0, 16), 1},
		{"sw_sq_wqebb_counter", bitsAt(qpc, 0x5b0, 16), 4},
		{"hw_rq_counter", bitsAt(qpc, 0x5c0, 32), 0},
		{"sw_rq_counter", bitsAt(qpc, 0x5e0, 32), 5},
		{"consumer_counter", bitsAt(cqc, 0x148, 24), 0},
		{"producer_counter", bitsAt(cqc, 0x168, 24), 2},
	} {
		if field.got != field.want {
			t.Errorf("%s is %d, want %d", field.name, field.got, field.want)
		}
	}
	if peer := netip.AddrFrom16([16]byte(qpc[0x140/8:])); peer.Unmap().String() != "192.0.2.1" {
		t.Errorf("rgid_rip is %s", peer)
	}
	if drops, _ := strconv.Atoi(strings.TrimSpace(out[2])); drops == 0 {
		t.Errorf("out_of_buffer is %q", out[2])
	}
}

func TestLabImitateFlag(t *testing.T) {
	t.Parallel()
	imitatingSpec(t)
	for args, want := range map[string]string{
		"--imitate bnxt_re":           "bnxt_en",
		"--imitate mlx5 --kernel 6.1": "leave out --kernel",
		"--imitate efa --device siw":  "cannot go with --device siw",
		"--imitate mlx4":              "mlx5",
	} {
		words := append(append([]string{"lab", "run"}, strings.Fields(args)...), "--", "readlink", "/sys/class/infiniband/bnxt_re0/device/driver")
		cmd := exec.CommandContext(t.Context(), labtest.Binary(t), words...)
		cmd.Dir = t.TempDir()
		out, err := cmd.CombinedOutput()
		wantText(t, string(out), want)
		if (err == nil) != (want == "bnxt_en") {
			t.Errorf("%s: %v", args, err)
		}
	}
}

// hasRings reports whether a dump has read any ring.
func hasRings(t *testing.T, g *labtest.Machine, dump string) bool {
	t.Helper()
	return strings.Contains(g.MustRun(t, "tar -xzOf "+dump+" --wildcards '*samples/1/sample.json'"), `"queues"`)
}

func TestLookingCommandsOnImitations(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		imitation            lab.Imitation
		driver, qps, counter string
		qpType, timers, ping string
	}{
		{lab.MLX5, "mlx5_core", "qp 3/", "out_of_buffer", "RC", "192.0.2.1:7471 17 7 1 1 4.29 s observed", `"ack_timeout": 14`},
		{lab.EFA, "efa", "qp 2/", "rx_drops", "DRIVER", "warning: EFA's SRD QPs have no ACK timeout", "--ack-timeout has no effect"},
		{lab.IRDMA, "ice", "qp 3/", "ip4InPkts", "RC", "warning: irdma ignores the ACK timeout", "--ack-timeout has no effect"},
		{lab.BnxtRE, "bnxt_en", "qp 3/", "rx_out_of_buffer", "RC", "192.0.2.1:7471 17 7 0 0 4.29 s observed", `"ack_timeout": 14`},
	} {
		t.Run(string(c.imitation), func(t *testing.T) {
			g, device := imitating(t, c.imitation), c.imitation.Device()
			h := startHolder(t, g, "", device+" queues")
			dump := string(c.imitation) + ".tar.gz"
			out := runEach(t, g,
				"rdmascope dev; rdmascope link",
				"rdmascope res 2>&1",
				"rdmascope res qp 2>&1",
				"rdmascope stat",
				"rdmascope timeouts 2>&1",
				"rdmascope dump --queues -o "+dump+" >&2; rdmascope res qp --from "+dump,
				"rdmascope doctor --from "+dump+" || [ $? = 1 ]",
				"rdmascope top --once",
				scriptTools+`start server rdmascope ping --listen -p 7461 --exit-after 1; ready server
				rdmascope ping -p 7461 --ack-timeout 14 --json 192.0.2.1 2>&1; wait`)
			wantLines(t, out[0], device+" ca roce 1 "+c.driver, device+"/1 ACTIVE")
			wantLines(t, out[1], device+" "+c.qps)
			for _, listing := range []string{out[2], out[5]} {
				if got := strings.Count(strings.Join(strings.Fields(listing), " "), c.qpType+" RTS "+h.pid+" holder"); got != 2 {
					t.Errorf("%d of the holder's 2 QPs in:\n%s", got, listing)
				}
			}
			wantLines(t, out[3], c.counter)
			wantLines(t, out[4], c.timers)
			wantLines(t, out[6], "1 device, 1 port")
			wantLines(t, out[7], h.pid+" holder")
			wantLines(t, out[8], c.ping, `"succeeded": 1`)
			if hasRings(t, g, dump) {
				t.Error("the dump has read rings, which on an adapter are its registers")
			}
			for _, misleading := range []string{"nothing was observed", "may have more QPs", "REG_UMR", `"ack_timeout": 0`} {
				if all := strings.Join(out, ""); strings.Contains(all, misleading) {
					t.Errorf("%q in:\n%s", misleading, all)
				}
			}
		})
	}
}

func TestAnEFAJobIsServed(t *testing.T) {
	t.Parallel()
	g := imitating(t, lab.EFA)
	startHolder(t, g, "", "efa_0 queues")
	g.MustRun(t, scriptTools+"start serve rdmascope serve; ready serve")
	t.Cleanup(func() { g.MustRun(t, scriptTools+"stop serve") })
	awaitInGuest(t, g, scrapeInGuest, `rdmascope_objects{device="efa_0",kind="qp"} 2`)
}

func TestMLX5sOtherQPs(t *testing.T) {
	t.Parallel()
	const switches = "/sys/module/rdma_rxe/parameters/imitate_"
	g := imitating(t, lab.MLX5)

	g.MustRun(t, "echo Y > "+switches+"devx")
	devx := startHolder(t, g, "", "mlx5_0 queues")
	says := fmt.Sprintf("holder (pid %s) may have more QPs on mlx5_0: the kernel lists neither DC targets nor QPs made through DEVX", devx.pid)
	out := runEach(t, g,
		"rdmascope res qp 2>&1", "rdmascope timeouts 2>&1",
		"rdmascope dump -o devx.tar.gz >&2; rdmascope res qp --from devx.tar.gz 2>&1",
		"rdmascope res 2>&1", "rdmascope doctor --from devx.tar.gz || [ $? = 1 ]")
	for _, listing := range out[:3] {
		wantLines(t, listing, says)
	}
	wantLines(t, out[3], "may have more QPs than are counted")
	wantLines(t, out[4], fmt.Sprintf("QPs that are not listed (holder (pid %s))", devx.pid))
	devx.stop()

	g.MustRun(t, "echo N > "+switches+"devx; echo Y > "+switches+"dci")
	dci := startHolder(t, g, "", "mlx5_0 qps 2")
	out = runEach(t, g, "rdmascope res; rdmascope res -dd", "rdmascope res qp 2>&1", "rdmascope res qp -dd")
	wantLines(t, out[0], "mlx5_0 qp 3/", "mlx5_0 qp 4/")
	wantLines(t, out[1], "DRIVER INIT "+dci.pid+" holder")
	wantLines(t, out[2], "subtype DCI", "subtype REG_UMR")
	if strings.Contains(out[1], "mlx5_ib") || strings.Contains(out[1], "warning") {
		t.Errorf("the driver's own QP or a warning in:\n%s", out[1])
	}
}

func TestDefaultChecksOnImitations(t *testing.T) {
	t.Parallel()
	for _, imitation := range lab.Imitations() {
		t.Run(string(imitation), func(t *testing.T) {
			t.Parallel()
			run := runCheck(t, imitating(t, imitation), "").wantStatus(t, 0)
			for _, name := range []string{"trace", "counters", "protocol", "limits", "unplug"} {
				if c := run.want(t, name, "pass"); len(c.Warnings) > 0 {
					t.Errorf("%s warns: %q", name, c.Warnings)
				}
			}
			if unplugs := run.want(t, "unplug", "pass").Unplugs; len(unplugs) != 1 || !unplugs[0].Detaches {
				t.Errorf("want one removal that detaches, got %+v", unplugs)
			}
		})
	}
}

// This also shows that hasRings looks where rings would be.
func TestDoctorFindsAZeroGUID(t *testing.T) {
	t.Parallel()
	const rebind = `rebind() {
		echo $1 >/sys/module/rdma_rxe/parameters/imitate_no_guid
		function=$(basename $(readlink /sys/class/infiniband/mlx5_0/device))
		for step in unbind bind; do echo $function >/sys/bus/pci/drivers/mlx5_core/$step; done
		await 'grep -q ffff:c000:0201 /sys/class/infiniband/mlx5_0/ports/1/gids/*'
	}
	`
	fault{name: "a function without a GUID", cause: rebind + "rebind Y", want: []string{"guid-zero"}, mend: rebind + "rebind N"}.try(t, imitating(t, lab.MLX5))
}

func TestPlainRXEIsUnchangedBesideTheImitations(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, imitatingSpec(t))
	startHolder(t, g, "", "rxe0 queues")
	out := runEach(t, g, "rdmascope dev; ls /sys/class/infiniband/rxe0/ports/1/hw_counters", "rdmascope dump --queues -o rxe.tar.gz")
	wantLines(t, out[0], "rxe0 ca roce 1 rxe", "send_rnr_err")
	if !hasRings(t, g, "rxe.tar.gz") {
		t.Errorf("the dump holds no rings:\n%s", out[1])
	}
}
