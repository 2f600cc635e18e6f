package main

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"rdmascope/internal/lab/kernel"
)

// trial is a kernel with some bugs switched on. One without any is a control.
type trial struct {
	bugs       []bug
	infiniband bool
}

// trialOf takes bugs that are tried on the same device.
func trialOf(bugs ...bug) trial { return trial{bugs, bugs[0].infiniband} }

// name is fit for a file.
func (t trial) name() string {
	switch {
	case len(t.bugs) == 1:
		return t.bugs[0].name
	case len(t.bugs) > 1:
		return fmt.Sprintf("%d-bugs-%.3x", len(t.bugs), sha256.Sum256([]byte(t.parameters())))
	case t.infiniband:
		return "none-ib"
	}
	return "none"
}

// parameters are the arguments of its kernel.
func (t trial) parameters() string {
	parameters := []string{"kmemleak=on", "oops=panic"} // the checks would take minutes to give up on a crashed kernel
	for _, b := range t.bugs {
		parameters = append(parameters, "ib_core."+b.variable()+"=1")
	}
	return strings.Join(parameters, " ")
}

// device is the lab's --device.
func (t trial) device() string {
	if t.infiniband {
		return kernel.InfiniBandLinkType
	}
	return "both"
}
