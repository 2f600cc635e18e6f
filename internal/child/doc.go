// Package child is the one way to run a child process: a foreign command, or this program in one of its roles.
//
// # Foreign commands
//
// [Start] supervises an [exec.Cmd]. It keeps the end of whatever output the caller does not take, and [Process.Wait]
// kills the process group when its context ends. A failure is an [*ExitError] or a [*HangError], which has the kernel
// stacks of a process that is stuck.
//
//	err := child.Run(ctx, exec.Command("/bin/sh", "-c", script), child.Options{Name: "the workload"})
//
// # Roles and calls
//
// [StartRole] starts this program again in a [Role]; cli/roles.go says what each role runs. The parent then makes
// typed calls, one at a time. A package declares its own calls as constants, and offers their handlers from a function,
// whose variables are the state that the child keeps between calls:
//
//	const (
//		hold    child.Call[netip.Addr, child.None] = "unplug.hold"
//		release child.Call[child.None, Released]   = "unplug.release"
//	)
//
//	func Handlers() []child.Handler {
//		h := &holder{}
//		return []child.Handler{hold.Handle(h.hold), release.Handle(h.release)}
//	}
//
// The child serves them with child.ServeParent(handlers), and the parent calls:
//
//	agent, err := child.StartRole(child.Command(child.Agent), child.Options{Name: "the workload"})
//	defer agent.Close(ctx)
//	_, err = hold.Do(ctx, agent, address)
//
// A request and its answer are one JSON value each, on pipes of their own, so nothing that a library prints can be
// taken for an answer. The same calls reach another host through any pair of streams ([NewConn], [ServeStdio]), and a
// test can serve them without a process ([InProcess]).
package child
