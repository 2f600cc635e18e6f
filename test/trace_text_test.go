package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/lab/labtest"
)

// askForCounters sends a PerfMgt Get to the guest's own address through umad, and reads how it ended.
const askForCounters = `
open(my $f, "+<", "/dev/infiniband/umad0") or die $!;
my $agent = pack("L5 C3 x5", 0, 0, 0, 0, 0, 1, 4, 1);
ioctl($f, 0xc01c1b01, $agent) or die $!;
my $header = pack("L5 N2 n C6 x10 C6 N", unpack("L", $agent), 0, 100, 1, 0, 1, 0x80010000, 0, 0, 0, 1, 1, 64, 0, 255, 255, 192, 0, 2, 1, 0);
syswrite($f, $header . pack("C4 n2 N2 n x238", 1, 4, 1, 1, 0, 0, 0, 0xa1, 0x12)) or die $!;
sysread($f, my $answer, 1024) or die $!;
`

// The kernel prints the same events into a second instance, which makes it the judge of the binary decoder.
func TestDecodedRecordsAgreeWithTheKernelsText(t *testing.T) {
	t.Parallel()
	g := labtest.FreshGuest(t, labtest.Linux612)
	if err := os.WriteFile(filepath.Join(g.Dir, "ask.pl"), []byte(askForCounters), 0o644); err != nil {
		t.Fatal(err)
	}
	g.MustRun(t, `modprobe -a rpcrdma nfsv4 ib_umad; mkdir /tmp/mount /sys/kernel/tracing/instances/text; cd /sys/kernel/tracing/instances/text
		for e in rdma_cma ib_cma ib_mad ib_umad sunrpc/xprt_connect rpcrdma/xprtrdma_op_connect rpcrdma/xprtrdma_connect; do echo 1 >events/$e/enable; done
		cd - && rdmascope trace -q -o binary.dat -- sh -c 'perl ask.pl
			timeout -s KILL 2 mount -i -t nfs4 -o vers=4.1,proto=rdma,port=20049,addr=192.0.2.1,soft 192.0.2.1:/ /tmp/mount
			echo 0 >/sys/kernel/tracing/instances/text/tracing_on'
		cat /sys/kernel/tracing/instances/text/trace >kernel.txt`)
	differing := regexp.MustCompile(`(?m)^ *\S+ (pid \d+|\S+) +| agent=\S+`) // times, late names, hashed pointers
	decoded := func(name string) []string {
		result := inSamples(t, "", "explain", "--events", filepath.Join(g.Dir, name))
		if result.Stderr != "" {
			t.Error(result.Stderr)
		}
		return strings.Split(differing.ReplaceAllString(result.Stdout, ""), "\n")
	}
	binary, text := decoded("binary.dat"), decoded("kernel.txt")
	for _, line := range text {
		if !slices.Contains(binary, line) {
			t.Errorf("no record decodes to %s\namong\n%s", line, strings.Join(binary, "\n"))
			break
		}
	}
	for _, name := range []string{"ib_umad_write", "ib_umad_read_", "ib_mad_create_agent", "xprtrdma_op_connect", "xprtrdma_connect", "cm_qp_create"} {
		if !slices.ContainsFunc(text, func(line string) bool { return strings.HasPrefix(line, name) }) {
			t.Errorf("the kernel printed no %s", name)
		}
	}
	if mads := inSamples(t, "", "mad", filepath.Join(g.Dir, "binary.dat")); !regexp.MustCompile(`perl-\d+ +192.0.2.1 +PerfMgt +Get +PortCounters`).MatchString(mads.Stdout) {
		t.Error(mads)
	}
}
