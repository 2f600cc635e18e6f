package test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"rdmascope/internal/lab/labtest"
	"rdmascope/internal/manual"
)

// runExamples runs the fences that are marked for a place, each in a new folder that links the checkout's sample files.
func runExamples(t *testing.T, place manual.Place, parent string, run func(t *testing.T, script string) labtest.Result) {
	checkout, _ := filepath.Abs("..")
	examples, err := manual.ReadExamples(checkout)
	if err != nil {
		t.Fatal(err)
	}
	for _, example := range examples {
		if example.Place != place {
			continue
		}
		t.Run(example.Name, func(t *testing.T) {
			dir := filepath.Join(parent, example.Name)
			if err := os.Mkdir(dir, 0o755); err != nil {
				t.Fatal(err)
			}
			for _, name := range []string{"internal", "test", "deploy"} {
				if err := os.Symlink(filepath.Join(checkout, name), filepath.Join(dir, name)); err != nil {
					t.Fatal(err)
				}
			}
			if result := run(t, "set -e; sudo() { \"$@\"; }; cd '"+dir+"'\n"+example.Script); result.Status != example.Status {
				t.Errorf("%s\nshould end with status %d: %s", example.Script, example.Status, result)
			}
		})
	}
}

func TestExamplesOnTheHost(t *testing.T) {
	t.Parallel()
	runExamples(t, manual.Host, t.TempDir(), func(t *testing.T, script string) labtest.Result {
		cmd := exec.Command("sh", "-c", script)
		cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(labtest.Binary(t))+":"+os.Getenv("PATH"))
		return finish(t, cmd)
	})
}

func TestExamplesInAGuest(t *testing.T) {
	t.Parallel()
	g := labtest.Guest(t, labtest.Linux612)
	runExamples(t, manual.Guest, g.Dir, func(t *testing.T, script string) labtest.Result { return g.Run(t, script) })
}

// stage gives a guest the devices, processes and files that examples name.
const stage = `rdma link delete rxe0; rdma link add mlx5_0 type rxe netdev lab0
	mount -t tmpfs none /var/lib; mkdir -p /var/lib/prometheus/node-exporter ~/.local/share/bash-completion/completions
	echo 4710 >/proc/sys/kernel/ns_last_pid; ./holder mlx5_0 qps 120 >/tmp/job.log 2>&1 </dev/null &
	test $! = 4711; await 'grep -q ready /tmp/job.log'
	rdmascope dump --gap 0.1 -o stuck.tar.gz >/dev/null
	for name in before after client server a b gpu7; do cp stuck.tar.gz $name.tar.gz; done
	mkdir -p sosreport-node7/sys/class/infiniband/mlx5_0/ports/1; cp /sys/class/infiniband/mlx5_0/node_type sosreport-node7/sys/class/infiniband/mlx5_0
	cd internal; cp logs/testdata/nccl.log $OLDPWD/slurm-4711.out; cp event/testdata/scenarios/umad-perfmgt.client.txt $OLDPWD/perf.txt
	for name in client.dat server.dat; do cp event/testdata/recordings/mixed-6.12.v6.dat $OLDPWD/$name; done
	for name in capture.pcap fabric.pcap link.pcap; do cp event/testdata/scenarios/all.client.pcap $OLDPWD/$name; done`

var (
	// beyondAGuest matches examples that boot guests or run the checks, which have tests of their own, and those that
	// need a checkout, a cluster, a service manager or a program that tests do not install.
	beyondAGuest = regexp.MustCompile(`rdmascope (lab|check($| --rounds| failover))|^(make|go|git) |\b(apt|dnf|systemctl|pdsh|srun|ssh|perfquery|perf script)\b|/etc/`)
	// endless matches a command that goes on until it is stopped.
	endless = regexp.MustCompile(`^rdmascope (ping --listen|serve$|serve --textfile|stat .*--interval|mad --duration|doctor --watch|trace --)`)
)

func TestExamplesWithMadeUpNames(t *testing.T) {
	t.Parallel()
	g := labtest.FreshGuest(t, labtest.Linux612)
	buildHolder(t, g)
	checkout, _ := filepath.Abs("..")
	examples, err := manual.ReadExamples(checkout)
	if err = errors.Join(err, os.Symlink(checkout+"/internal", g.Dir+"/internal")); err != nil {
		t.Fatal(err)
	}
	g.MustRun(t, scriptTools+stage)
	tried := map[string]bool{}
	for _, example := range examples {
		if example.Place != "" || len(manual.Invocations(example.Script)) == 0 || strings.Contains(example.Script, "'\n") && beyondAGuest.MatchString(example.Script) {
			continue
		}
		var script string
		for line := range strings.SplitSeq(example.Script, "\n") {
			switch line = strings.TrimPrefix(line, "sudo "); {
			case beyondAGuest.MatchString(line) || !strings.Contains(line, "rdmascope "):
			case endless.MatchString(line):
				line, _, _ = strings.Cut(line, "#")
				script += line + " & running=\"$running $!\"; sleep 2\n"
			case !tried[line]:
				// Status 1 is an answer: a finding, a difference, a failed connection. 255 is rping's.
				tried[line], script = true, script+"{ "+line+"\n} || [ $? = 1 -o $? = 255 ]\n"
			}
		}
		if script == "" {
			continue
		}
		t.Run(example.Name, func(t *testing.T) {
			g.MustRun(t, "exec >/dev/null; set -x\n"+script+"for pid in $running; do grep -q ^State:.[^Z] /proc/$pid/status; kill $pid; wait $pid || :; done")
		})
	}
	if len(tried) < 40 {
		t.Errorf("only %d commands were run", len(tried))
	}
}
