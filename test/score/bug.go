package main

import (
	"fmt"
	"slices"
	"strings"

	"rdmascope/internal/lab/kernel"
)

// bug is one that Linux had, and that a kernel parameter puts back.
type bug struct {
	name string
	// fix is the subject of the upstream commit, and release the stable release under which Debian's changelog lists it.
	fix, release string
	// commit abbreviates the upstream id. It is empty unless it was read in the stable patch.
	commit string
	// effect says what goes wrong without the fix.
	effect string
	// likeliest is the check to try first.
	likeliest string
	// infiniband is set if it is tried on an InfiniBand port, in place of rxe and siw.
	infiniband bool
	undo       []kernel.Edit
}

func allBugs() []bug {
	return slices.Concat(cmBugs(), coreBugs(), rxeBugs(), siwBugs(), nfsBugs(), nvmeBugs(), infinibandBugs())
}

const (
	core     = "drivers/infiniband/core/"
	rxe      = "drivers/infiniband/sw/rxe/"
	siw      = "drivers/infiniband/sw/siw/"
	xprtrdma = "net/sunrpc/xprtrdma/"
	nvme     = "drivers/nvme/"
)

// switchedOn stands in an edit's code for the switch of its bug.
const switchedOn = "RESTORED"

// variable is the bug's switch in the kernel.
func (b bug) variable() string { return "restore_" + strings.ReplaceAll(b.name, "-", "_") }

// recipe builds the kernel that has the bugs, each switched off. No bug edits a header, so it builds quickly from the debug kernel.
func recipe(bugs []bug) kernel.Recipe {
	var edits []kernel.Edit
	for _, b := range bugs {
		edits = append(edits, declare(core+"device.c", fmt.Sprintf("bool %[1]s;\nmodule_param(%[1]s, bool, 0444);", b.variable())))
		for _, edit := range b.undo {
			edit.Code = strings.ReplaceAll(edit.Code, switchedOn, fmt.Sprintf("({ extern bool %[1]s; %[1]s; })", b.variable()))
			edits = append(edits, edit)
		}
	}
	return kernel.Recipe{Variant: "real-bugs", Edits: edits, InfiniBand: true}
}

// declare adds declarations to a module's main file.
func declare(file, code string) kernel.Edit {
	return kernel.Edit{File: file, Before: "MODULE_AUTHOR(", Code: code}
}

// site is a function, or without one a whole file. Its edits leave the code as it was while the switch is off.
type site struct{ file, function string }

// swap evaluates buggy in place of each occurrence of an expression.
func (s site) swap(expression, buggy string) kernel.Edit {
	code := fmt.Sprintf("(%s ? (%s) : (%s))", switchedOn, buggy, expression)
	return kernel.Edit{File: s.file, Function: s.function, Replace: expression, Code: code}
}

// instead runs buggy in place of each statement that begins with start.
func (s site) instead(start, buggy string) kernel.Edit {
	code := fmt.Sprintf("if (%s) { %s } else %s", switchedOn, buggy, start)
	return kernel.Edit{File: s.file, Function: s.function, Replace: start, Code: code}
}

// skip leaves out each statement that begins with start.
func (s site) skip(start string) kernel.Edit { return s.instead(start, "") }

// before runs buggy ahead of the first line that has the text.
func (s site) before(text, buggy string) kernel.Edit {
	return kernel.Edit{File: s.file, Function: s.function, Before: text, Code: fmt.Sprintf("if (%s) { %s }", switchedOn, buggy)}
}
