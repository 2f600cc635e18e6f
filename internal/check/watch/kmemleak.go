package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	kmemleakFile = "/sys/kernel/debug/kmemleak"
	// leakAge is how old an object must be before kmemleak reports it.
	leakAge = 5*time.Second + 100*time.Millisecond
)

func tellKmemleak(command string) error {
	file, err := os.OpenFile(kmemleakFile, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(command)
	return err
}

func whyNoKmemleak() string {
	// Only a kmemleak that is on gets as far as finding the command unknown.
	switch err := tellKmemleak("probe"); {
	case errors.Is(err, unix.EINVAL):
		return ""
	case errors.Is(err, fs.ErrNotExist):
		return `not in this kernel, or debugfs is not mounted; "--kernel debug --append kmemleak=on" has it in the lab`
	case errors.Is(err, unix.EACCES):
		return "needs root"
	}
	return `off; boot with kmemleak=on ("--append kmemleak=on" in the lab)`
}

// Jiffies is the clock by which kmemleak dates objects.
type Jiffies uint64

// Now reads that clock.
func Now() (Jiffies, error) {
	text, err := os.ReadFile("/proc/timer_list")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "\njiffies: ")
	digits, _, _ := strings.Cut(rest, "\n")
	n, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return 0, errors.New("/proc/timer_list does not give the jiffies")
	}
	return Jiffies(n), nil
}

// Leak is memory that nothing points to.
type Leak struct {
	Address   string
	Size      int
	Allocated Jiffies
	// Stack is the functions that allocated it, innermost first.
	Stack []string
	// Report is kmemleak's own text.
	Report string
}

// Leaks returns what was allocated since a time and is lost. It goes by age, so the user's own list is not cleared.
func Leaks(ctx context.Context, since Jiffies) ([]Leak, error) {
	dropStalePointers()
	// An object is reported only if a scan finds it unchanged from the scan before.
	if _, err := scan(); err != nil {
		return nil, err
	}
	var leaks []Leak
	// A pointer that is on the move makes a false report, which a further scan withdraws.
	for i, pause := range []time.Duration{leakAge, time.Second} {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
		found, err := scan()
		if err != nil {
			return nil, err
		}
		earlier := leaks
		leaks = slices.DeleteFunc(found, func(l Leak) bool {
			return l.Allocated < since || i > 0 && !slices.ContainsFunc(earlier, func(e Leak) bool { return e.Address == l.Address })
		})
		if len(leaks) == 0 {
			break
		}
	}
	return leaks, nil
}

// dropStalePointers does what it can against a blind spot of kmemleak. A freed vmalloc area, of which RDMA queues and
// threads leave many, lingers with a pointer to its freed vm_struct, and so hides whatever is lost at that address next.
func dropStalePointers() {
	// Making a socket filter read-only purges the areas that are freed lazily.
	if fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err == nil {
		_ = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET}})
		unix.Close(fd)
	}
	// They then wait in pools, which the shrinkers empty.
	_ = os.WriteFile("/proc/sys/vm/drop_caches", []byte("2"), 0)
}

func scan() ([]Leak, error) {
	if err := tellKmemleak("scan"); err != nil {
		return nil, fmt.Errorf("kmemleak does not scan: %w", err)
	}
	text, err := os.ReadFile(kmemleakFile)
	if err != nil {
		return nil, err
	}
	return parseLeaks(string(text))
}

// parseLeaks reads what print_unreferenced in mm/kmemleak.c writes.
func parseLeaks(text string) ([]Leak, error) {
	const start = "unreferenced object"
	header := regexp.MustCompile(`^[^\n]* (0x[0-9a-f]+) \(size (\d+)\):\n.*jiffies (\d+)`)
	frame := regexp.MustCompile(`(\w[\w.]*)\+0x[0-9a-f]+/0x`)
	var leaks []Leak
	for _, entry := range strings.Split("\n"+text, "\n"+start)[1:] {
		fields := header.FindStringSubmatch(entry)
		if fields == nil {
			return nil, fmt.Errorf("kmemleak's report is in an unknown form: %.80q", start+entry)
		}
		size, badSize := strconv.Atoi(fields[2])
		jiffies, badTime := strconv.ParseUint(fields[3], 10, 64)
		if err := errors.Join(badSize, badTime); err != nil {
			return nil, err
		}
		leak := Leak{Address: fields[1], Size: size, Allocated: Jiffies(jiffies), Report: start + strings.TrimRight(entry, "\n") + "\n"}
		for _, match := range frame.FindAllStringSubmatch(entry, -1) {
			leak.Stack = append(leak.Stack, match[1])
		}
		leaks = append(leaks, leak)
	}
	return leaks, nil
}
