package baseline

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rdmascope/internal/check"
	"rdmascope/internal/check/shared/cmcount"
	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// maxFileSize is room for the counters of ten thousand ports.
const maxFileSize = 16 << 20

// Load reads the folder of an earlier run.
func Load(dir string) (*Baseline, error) {
	b := &Baseline{}
	described := false
	addSetting := func(line string) error {
		key, value := keyAndValue(line)
		described = described || key == "kernel" || key == "timestamp" || key == "format"
		if key == "format" && value != strconv.Itoa(formatVersion) {
			return fmt.Errorf("this rdmascope reads format %d: use a newer one", formatVersion)
		}
		return nil
	}
	for _, file := range []struct {
		name  string
		parse func(line string) error
	}{{envFile, addSetting}, {eventsFile, b.addEvent}, {countersFile, b.addCounter}} {
		path := filepath.Join(dir, file.name)
		text, err := readText(path)
		if err != nil {
			return nil, fmt.Errorf("--baseline takes the --out folder of an earlier \"check baseline\": %w", err)
		}
		if err := eachLine(text, file.parse); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if !described {
		return nil, fmt.Errorf("%s is empty or damaged: record the baseline again", filepath.Join(dir, envFile))
	}
	return b, nil
}

// readText also takes a file that has been through a Windows editor.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return "", fmt.Errorf("%s is not a regular file of at most 16 MiB", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	return string(text), err
}

func eachLine(text string, parse func(string) error) error {
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		number++
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := parse(line); err != nil {
			return fmt.Errorf("line %d, %.80q: %w", number, line, err)
		}
	}
	return nil
}

func keyAndValue(line string) (key, value string) {
	key, value, _ = strings.Cut(line, "=")
	return strings.TrimSpace(key), strings.TrimSpace(value)
}

var (
	eventPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\w+)[:/](\w+)$`) })
	rootPattern  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`([^/]+)/(?:ports/)?(\d+)(?:/(?:hw_)?counters)?/?$`)
	})
)

func (b *Baseline) addEvent(line string) error {
	parts := eventPattern().FindStringSubmatch(line)
	if parts == nil {
		return errors.New("expected SYSTEM:EVENT")
	}
	b.Events = append(b.Events, parts[1]+":"+parts[2])
	return nil
}

func (b *Baseline) addCounter(line string) error {
	key, value := keyAndValue(line)
	if key == cmcount.RootKey {
		parts := rootPattern().FindStringSubmatch(value)
		if parts == nil {
			return errors.New("expected the folder of a port")
		}
		b.Counters = append(b.Counters, check.PortCounters{Port: parts[1] + "/" + parts[2], Root: value})
		return nil
	}
	group, name, dotted := strings.Cut(key, ".")
	number, err := strconv.ParseUint(value, 10, 64)
	if !dotted || err != nil || len(b.Counters) == 0 {
		return fmt.Errorf("expected GROUP.NAME=NUMBER, after a %s line", cmcount.RootKey)
	}
	port := &b.Counters[len(b.Counters)-1]
	port.Counters = append(port.Counters, snapshot.Counter{Group: group, Name: name, Value: opt.Of(number)})
	return nil
}
