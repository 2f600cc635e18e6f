package lab

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"rdmascope/internal/lab/wire"
)

// AttachStdio connects command to our own standard files. If all are a terminal that we may use, the command gets one
// too. Ctrl-C then still ends the lab, unless the command is interactive.
func AttachStdio(command *wire.Command, interactive bool) (stdio wire.Stdio, restore func()) {
	stdio = wire.Stdio{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	saved, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	if err != nil {
		return stdio, func() {}
	}
	if foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP); err != nil || foreground != unix.Getpgrp() {
		stdio.In = nil // reading would stop a background job
		return stdio, func() {}
	}
	if !term.IsTerminal(unix.Stdout) || !term.IsTerminal(unix.Stderr) {
		return stdio, func() {}
	}
	raw := *saved
	raw.Iflag &^= unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ICANON | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	if interactive {
		raw.Lflag &^= unix.ISIG
		raw.Oflag &^= unix.OPOST
	}
	if unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, &raw) != nil {
		return stdio, func() {}
	}
	size := windowSize()
	command.Terminal = &size
	signals, resizes := make(chan os.Signal, 1), make(chan wire.WindowSize, 16)
	signal.Notify(signals, unix.SIGWINCH)
	go func() {
		for range signals {
			resizes <- windowSize()
		}
	}()
	stdio.Resizes = resizes
	return stdio, func() {
		signal.Stop(signals)
		close(signals)
		_ = unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, saved) // fails only if the terminal has gone
	}
}

func windowSize() wire.WindowSize {
	columns, rows, _ := term.GetSize(unix.Stdout) // zero means unknown, in the guest too
	return wire.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}
}
