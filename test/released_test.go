package test

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rdmascope/internal/lab/labtest"
)

// A file of pins holds commands, each after "$ ", and beneath each what a release's run of it showed: the exit status,
// the JSON keys with their types, the ids and verdicts, or the metrics with their labels. A build may show more, never less.
const pinsFolder = "testdata/released"

var pinRelease = flag.String("pin", "", "add to the pins what this released `binary` shows, and test nothing")

type pinnedCommand struct {
	script string
	pins   []string
}

func readPins(t *testing.T, path string) (commands []pinnedCommand) {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for block := range strings.SplitSeq(strings.TrimSpace(string(content)), "\n\n") {
		lines := strings.Split(block, "\n")
		commands = append(commands, pinnedCommand{strings.TrimPrefix(lines[0], "$ "), lines[1:]})
	}
	return commands
}

// verdictKey matches the keys whose values scripts compare with.
var verdictKey = regexp.MustCompile(`(^\.schema|findings\[\]\.(id|severity|rule)|\.cause_id|^\.ids\[\]\.(id|rule_name)|\.outcome|checks\[\]\.(name|status)|failure\.(step|cause))$`)

// eachLeaf visits the scalars of a decoded JSON value. An array's elements get the path that element gives.
func eachLeaf(path string, value any, element func(int) string, visit func(path string, leaf any)) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			eachLeaf(path+"."+key, member, element, visit)
		}
	case []any:
		for i, member := range value {
			eachLeaf(path+element(i), member, element, visit)
		}
	case nil:
	default:
		visit(path, value)
	}
}

// eachDocument visits the values of JSON or JSON Lines, as far as the text is that.
func eachDocument(r io.Reader, visit func(document any)) {
	decoder := json.NewDecoder(r)
	decoder.UseNumber()
	for {
		var document any
		if decoder.Decode(&document) != nil {
			return
		}
		visit(document)
	}
}

var (
	metricSeries = regexp.MustCompile(`(?m)^((?:rdmascope|node)_\w+)(\{.*\})? `)
	metricLabel  = regexp.MustCompile(`(\w+)="(?:[^"\\]|\\.)*"`)
	metricType   = regexp.MustCompile(`(?m)^# (TYPE \w+ \w+)$`)
)

// interfaceOf lists what a script could rely on in a command's result.
func interfaceOf(result labtest.Result) map[string]bool {
	shown := map[string]bool{fmt.Sprint("exit ", result.Status): true}
	eachDocument(strings.NewReader(result.Stdout), func(document any) {
		eachLeaf("", document, func(int) string { return "[]" }, func(path string, leaf any) {
			if verdictKey.MatchString(path) {
				shown[fmt.Sprintf("%s = %v", path, leaf)] = true
			} else {
				shown[path+" "+strings.TrimPrefix(fmt.Sprintf("%T", leaf), "json.")] = true
			}
		})
	})
	for _, match := range metricType.FindAllStringSubmatch(result.Stdout, -1) {
		shown[match[1]] = true
	}
	for _, match := range metricSeries.FindAllStringSubmatch(result.Stdout, -1) {
		shown[match[1]+metricLabel.ReplaceAllString(match[2], "$1")] = true
	}
	return shown
}

// holdPins runs a file's commands in order, in dir, which gets the stored files of the releases.
func holdPins(t *testing.T, name, dir string, run func(script string) labtest.Result) {
	binary := labtest.Binary(t)
	if *pinRelease != "" {
		binary = *pinRelease
	}
	program, err := os.ReadFile(binary)
	if err := errors.Join(err, os.WriteFile(dir+"/rdmascope", program, 0o755), os.CopyFS(dir, os.DirFS(pinsFolder+"/files")),
		os.CopyFS(dir, os.DirFS("../internal/event/testdata/scenarios")), os.CopyFS(dir, os.DirFS("../internal/logs/testdata"))); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(pinsFolder, name)
	var blocks []string
	for _, command := range readPins(t, path) {
		result := run(fmt.Sprintf("cd '%s'; PATH=$PWD:$PATH; %s\n%s", dir, scriptTools, command.script))
		shown := interfaceOf(result)
		for _, pin := range command.pins {
			if !shown[pin] && *pinRelease == "" {
				t.Errorf("%s\nno longer shows %s; it ended with status %d\n%.300s", command.script, pin, result.Status, result.Stderr)
			}
			shown[pin] = true
		}
		if len(command.pins) == 0 && *pinRelease == "" {
			t.Errorf("%s has no pins: record them with -pin", command.script)
		}
		blocks = append(blocks, "$ "+command.script+"\n"+strings.Join(slices.Sorted(maps.Keys(shown)), "\n")+"\n")
	}
	if *pinRelease != "" {
		if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestReleasedInterfaceOnFiles(t *testing.T) {
	t.Parallel()
	holdPins(t, "files.txt", t.TempDir(), func(script string) labtest.Result { return finish(t, exec.Command("sh", "-c", script)) })
}

func TestReleasedInterfaceInAGuest(t *testing.T) {
	t.Parallel()
	g := labtest.FreshGuest(t, labtest.Debug.Pair())
	buildHolder(t, g)
	holdPins(t, "guest.txt", g.Dir, func(script string) labtest.Result { return g.Run(t, script) })
}

// dumpFacts maps each value in a dump to where it stands. A member that is not JSON is one value.
func dumpFacts(t *testing.T, path string) map[string]any {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	facts := map[string]any{}
	for archive := tar.NewReader(unpacked); ; {
		member, err := archive.Next()
		if err == io.EOF {
			return facts
		} else if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(member.Name, ".json") {
			content, _ := io.ReadAll(archive) // Next reports a damaged archive
			facts[member.Name] = string(content)
			continue
		}
		line := 0
		eachDocument(archive, func(document any) {
			line++
			eachLeaf(fmt.Sprintf("%s:%d", member.Name, line), document, func(i int) string { return fmt.Sprintf("[%d]", i) },
				func(path string, leaf any) { facts[path] = leaf })
		})
	}
}

// aboutTheCopy matches what a manifest says of the file, rather than of the host.
var aboutTheCopy = regexp.MustCompile(`^manifest\.json:1\.(writer|created|members)`)

func TestReleasedDumpsOpenWhole(t *testing.T) {
	t.Parallel()
	dumps, _ := filepath.Glob(pinsFolder + "/files/*.tar.gz")
	if len(dumps) == 0 {
		t.Fatal("there is no released dump")
	}
	for _, dump := range dumps {
		again := filepath.Join(t.TempDir(), "again.tar.gz")
		if result := onHost(t, ".", "dump", "--from", dump, "--keys", "-o", again); result.Status != 0 {
			t.Fatalf("%s: %s", dump, result)
		}
		kept := dumpFacts(t, again)
		for place, value := range dumpFacts(t, dump) {
			if kept[place] != value && !aboutTheCopy.MatchString(place) {
				t.Errorf("%s: %s was %v, and reads as %v", dump, place, value, kept[place])
			}
		}
	}
}
