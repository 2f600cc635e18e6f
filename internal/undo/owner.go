package undo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// owner identifies the process that writes a journal.
type owner struct {
	PID int `json:"pid"`
	// Started, in clock ticks since boot, tells it from a later process with the same PID.
	Started uint64 `json:"started"`
	// Namespaces names the PID and time namespaces in which those two numbers hold.
	Namespaces string `json:"namespaces"`
}

// self returns nil if /proc is absent, or belongs to another PID namespace.
func self() *owner {
	if pid, _ := os.Readlink("/proc/self"); pid != strconv.Itoa(os.Getpid()) {
		return nil
	}
	process, err := readProcess(os.Getpid())
	if err != nil {
		return nil
	}
	// A kernel that lacks a kind of namespace has no link for it.
	pidNamespace, _ := os.Readlink("/proc/self/ns/pid")
	timeNamespace, _ := os.Readlink("/proc/self/ns/time")
	return &owner{PID: os.Getpid(), Started: process.started, Namespaces: pidNamespace + timeNamespace}
}

// hasEnded reports whether the run of a journal that is still locked will never run again. In doubt, it says no.
func hasEnded(path string, run *owner) bool {
	if run == nil {
		// The name does not say in which namespace its PID counts, so only a process that cannot exit is believed.
		process, err := readProcess(pidInName(path))
		return err == nil && process.exiting && (!process.zombie || process.threads > 1)
	}
	if us := self(); us == nil || us.Namespaces != run.Namespaces || run.PID <= 0 {
		return false
	}
	process, err := readProcess(run.PID)
	if err != nil {
		return errors.Is(unix.Kill(run.PID, 0), unix.ESRCH) // /proc may hide a process that exists
	}
	return process.exiting || process.started != run.Started
}

// pidInName returns 0 for a name that Open did not make.
func pidInName(path string) int {
	digits, _, _ := strings.Cut(filepath.Base(path), "-")
	pid, _ := strconv.Atoi(digits)
	return pid
}

// process is a main thread's line of /proc/PID/stat: fs/proc/array.c.
type process struct {
	// exiting is set once the process has begun to exit, or has SIGKILL pending.
	exiting, zombie  bool
	threads, started uint64
}

func readProcess(pid int) (process, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, err
	}
	return parseStat(string(stat))
}

func parseStat(stat string) (process, error) {
	// The numbers of the fields in proc_pid_stat(5). The second is the name, which may hold spaces and brackets.
	const state, flags, threads, started, pending = 3, 9, 20, 22, 31
	const pfExiting, sigkillBit = 0x4, 1 << (unix.SIGKILL - 1)
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= pending-state {
		return process{}, errors.New("a process's stat file is too short")
	}
	var errs error
	number := func(field int) uint64 {
		n, err := strconv.ParseUint(fields[field-state], 10, 64)
		errs = errors.Join(errs, err)
		return n
	}
	p := process{zombie: fields[0] == "Z", threads: number(threads), started: number(started)}
	p.exiting = p.zombie || number(flags)&pfExiting != 0 || number(pending)&sigkillBit != 0
	return p, errs
}
