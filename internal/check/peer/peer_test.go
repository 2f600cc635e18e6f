package peer

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"testing"

	"rdmascope/internal/check"
	"rdmascope/internal/check/checktest"
	"rdmascope/internal/check/result"
	"rdmascope/internal/check/second"
	"rdmascope/internal/snapshot"
)

func TestTheUsersCommandsServeOnlyACheckThatNeedsACut(t *testing.T) {
	t.Chdir(t.TempDir())
	h := checktest.NewHost(t)
	h.Report.Hostname, h.Options.PeerAddress = "not-in-the-lab", netip.MustParseAddrPort("192.0.2.2:7471")
	var ran string
	h.Command = func(_ context.Context, c check.Command) error { ran = c.Args[2]; return nil }
	run := func(commands Commands, needs check.PeerNeeds) checktest.Result {
		return h.Run(t, check.Check{Name: "cutting", Run: func(t *check.T, env *check.Env) error {
			return New(commands).Serve(t, env, needs, func(server check.Server) error {
				t.Summarize("%s", server.Route())
				_, err := server.Cut()
				return err
			})
		}})
	}
	commands := Commands{Cut: "pull the cable", Heal: "touch healed"}
	run(commands, check.PeerNeeds{Drops: true}).Want(result.Skip, "needs a second host")
	run(Commands{}, check.PeerNeeds{}).Want(result.Skip, "or give --peer, --cut")
	h.Options.InLab = false
	run(commands, check.PeerNeeds{}).Want(result.Skip, "--disruptive")
	if ran != "" {
		t.Errorf("%q ran unasked", ran)
	}
	h.Options.Disruptive = true
	run(commands, check.PeerNeeds{}).Want(result.Pass, "to 192.0.2.2:7471")
	if _, err := os.Stat("healed"); ran != commands.Cut || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%q ran, and the link was healed early: %v", ran, err)
	}
}

func TestTheSecondNodesKernelIsJudgedToo(t *testing.T) {
	run := func(last second.Reply, needs check.PeerNeeds) checktest.Result {
		return checktest.NewHost(t).Run(t, check.Check{Run: func(t *check.T, _ *check.Env) error { judgeNode(t, last, needs); return nil }})
	}
	failed := second.Reply{ServerFailures: []string{"accept: no answer"}, Log: []snapshot.LogRecord{{Text: "rxe1: set active"}}}
	run(failed, check.PeerNeeds{}).Want(result.Pass)
	run(failed, check.PeerNeeds{CleanServer: true}).Want(result.Fail, "accept: no answer")
	run(second.Reply{LeftBehind: []string{"qp 9"}}, check.PeerNeeds{}).Want(result.Fail, "still holds 1 RDMA object")
	run(second.Reply{Log: []snapshot.LogRecord{{Text: "BUG: KASAN"}}}, check.PeerNeeds{}).Want(result.Fail, "the second node's kernel logged: BUG: KASAN")
}
