// Package check is what a check is written against: a [T] for its verdict, and an [Env] for the host under test.
//
// # Adding a check
//
// A check is a folder below this one, with a function that returns its [Check], and a line in suite.All:
//
//	func New() check.Check {
//		return check.Check{Name: "reconnect", Claim: "a second connection works", Run: run}
//	}
//
//	func run(t *check.T, env *check.Env) error {
//		routes, err := builtin.Routes(t, env)
//		if err != nil {
//			return err // a skip, if the host has no usable port
//		}
//		t.Summarize("connected twice")
//		return builtin.WithAgent(t, env, func(agent *builtin.Agent) error {
//			_, err := agent.ConnectAll(routes, 2)
//			return err
//		})
//	}
//
// Its flags are variables of New, its result is a type of its own for [T.Measure], and a workload of its own is a set of
// child.Calls whose handlers it lists in [Check.Handlers]. Its test runs it on a checktest.Host.
//
// # Design
//
// A check reaches the kernel only through Env, or through a small interface in its own folder, so a test needs no guest.
// It uses package time directly, because testing/synctest replaces that clock.
//
// A broken kernel can block any system call forever. So the runner gives up on a check that stays silent for longer than
// it announced. [T.Within], [T.Poll] and [T.Sleep] announce their own waits, and [T.Allow] announces any other.
//
// The other folders are not checks:
//
//   - suite lists the checks, and runner runs them in rounds under the detectors of watch.
//   - localhost and peer implement [Host] and [Peer]. second is the program on the lab's second node.
//   - shared holds what several checks use: the built-in workload, the user's command, traces and CM counters.
//   - result is the model that reports draw, evidence the folder of saved files, and kselftest the wrappers.
package check
