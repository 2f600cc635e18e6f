package test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

// stage gives a guest the devices, processes, servers and files that examples name.
const stage = `rdma link delete rxe0; rdma link add mlx5_0 type rxe netdev lab0
	mount -t tmpfs none /var/lib; mkdir -p /var/lib/prometheus/node-exporter ~/.local/share/bash-completion/completions
	rdmascope dump --gap 0.1 -o before.tar.gz >/dev/null
	echo 4710 >/proc/sys/kernel/ns_last_pid; ./holder mlx5_0 qps 120 >/tmp/job.log 2>&1 </dev/null &
	test $! = 4711; await 'grep -q ready /tmp/job.log'
	rdmascope dump --gap 0.1 -o stuck.tar.gz >/dev/null
	for name in after client server a b gpu7 job; do cp stuck.tar.gz $name.tar.gz; done
	start listener rdmascope ping --listen; ready listener
	start rping rping -s -P; await 'rdma res show cm_id | grep -q :7174'
	start pingpong ibv_rc_pingpong -g 1; await 'ss -ltn | grep -q :18515'
	mkdir -p sosreport-node7/sys/class/infiniband/mlx5_0/ports/1; cp /sys/class/infiniband/mlx5_0/node_type sosreport-node7/sys/class/infiniband/mlx5_0
	tar -cJf sosreport-gpu7.tar.xz sosreport-node7; mkdir dumps evidence; cp stuck.tar.gz dumps; cp stuck.tar.gz evidence
	cd internal; cp logs/testdata/nccl.log $OLDPWD/slurm-4711.out; cp logs/testdata/nccl.log $OLDPWD/job.log; cp event/testdata/scenarios/umad-perfmgt.client.txt $OLDPWD/perf.txt
	for name in client.dat server.dat; do cp event/testdata/recordings/mixed-6.12.v6.dat $OLDPWD/$name; done
	for name in capture.pcap fabric.pcap link.pcap; do cp event/testdata/scenarios/all.client.pcap $OLDPWD/$name; done`

// beyondAGuest matches examples that boot guests or run the checks, which have tests of their own, and those that
// need a checkout, a cluster, a service manager or a program that tests do not install.
var beyondAGuest = regexp.MustCompile(`rdmascope (lab|check($| --rounds| failover))|^(make|go|git) |\b(apt|dnf|systemctl|srun|ssh|perfquery|perf script)\b|/etc/`)

// expectation is a line of testdata/examples.txt: how the commands that match it end, and what they print.
type expectation struct {
	command, output *regexp.Regexp
	status          int
	// endless commands are stopped once they have printed their output.
	endless bool
	used    bool
}

func readExpectations(t *testing.T) (all []*expectation) {
	content, err := os.ReadFile("testdata/examples.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(content)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		columns := regexp.MustCompile(`\s{2,}`).Split(strings.TrimSpace(line), 3)
		e := &expectation{command: regexp.MustCompile(columns[1]), output: regexp.MustCompile(columns[2]), endless: columns[0] == "runs"}
		if e.status, err = strconv.Atoi(columns[0]); err != nil && !e.endless {
			t.Fatal(err)
		}
		all = append(all, e)
	}
	return all
}

// writtenFile finds the file that takes the place of a command's standard output.
var writtenFile = regexp.MustCompile(` (?:>|--textfile )(\S+)`)

func (e *expectation) hold(t *testing.T, g *labtest.Machine, command string) {
	script := "exec 2>&1; " + command
	output := "/tmp/example.log"
	if match := writtenFile.FindStringSubmatch(command); match != nil {
		output = match[1]
		script += " && cat " + output
	}
	if e.endless {
		// The listener of the stage makes way for that of an example.
		script = fmt.Sprintf("%s\nstop listener; start example %s; await %q; cat %s\n"+
			"kill -INT $!; wait $!; status=$?; start listener rdmascope ping --listen; ready listener; exit $status",
			scriptTools, command, "grep -qE '"+e.output.String()+"' "+output, output)
	}
	if result := g.Run(t, script); result.Status != e.status || !e.output.MatchString(result.Stdout) {
		t.Errorf("%s\nshould end with status %d and print %s: %.1000s", command, e.status, e.output, result)
	}
}

var longWatch = regexp.MustCompile(`--watch \d+s?`)

// stagedCommands lists the commands of the examples that have no place of their own, each once.
func stagedCommands(examples []manual.Example) (commands []string) {
	for _, example := range examples {
		if example.Place != "" || len(manual.Invocations(example.Script)) == 0 || strings.Contains(example.Script, "'\n") && beyondAGuest.MatchString(example.Script) {
			continue
		}
		for line := range strings.SplitSeq(example.Script, "\n") {
			line, _, _ = strings.Cut(strings.TrimPrefix(line, "sudo "), " #")
			line = longWatch.ReplaceAllString(line, "--watch 2")
			if line = strings.TrimSpace(line); strings.Contains(line, "rdmascope ") && !beyondAGuest.MatchString(line) && !slices.Contains(commands, line) {
				commands = append(commands, line)
			}
		}
	}
	return commands
}

func zipLogs(path string) error {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	if err := archive.AddFS(os.DirFS("../internal/logs/testdata")); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, packed.Bytes(), 0o644)
}

func TestExamplesWithMadeUpNames(t *testing.T) {
	t.Parallel()
	g := labtest.FreshGuest(t, labtest.Linux612)
	buildHolder(t, g)
	checkout, _ := filepath.Abs("..")
	examples, err := manual.ReadExamples(checkout)
	if err = errors.Join(err, os.Symlink(checkout+"/internal", g.Dir+"/internal"), zipLogs(g.Dir+"/case-4711.zip")); err != nil {
		t.Fatal(err)
	}
	g.MustRun(t, scriptTools+stage)
	expectations := readExpectations(t)
	for _, command := range stagedCommands(examples) {
		i := slices.IndexFunc(expectations, func(e *expectation) bool { return e.command.MatchString(command) })
		if i < 0 {
			t.Errorf("testdata/examples.txt does not say what this example does: %s", command)
			continue
		}
		expectations[i].used = true
		expectations[i].hold(t, g, command)
	}
	for _, e := range expectations {
		if !e.used {
			t.Errorf("no example matches %s", e.command)
		}
	}
}
