// Package peer implements check.Peer twice: for the lab's second node, and for a host that the user names with --peer
// and cuts off with commands of their own.
package peer

import (
	"context"
	"errors"
	"os"

	"rdmascope/internal/check"
	"rdmascope/internal/check/shared/builtin"
	"rdmascope/internal/check/shared/usercmd"
	"rdmascope/internal/check/watch"
	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/undo"
)

// Commands are the shell commands that cut the link to --peer and heal it.
type Commands struct{ Cut, Heal string }

// Validate refuses a part of --cut, --heal and --peer without the rest.
func (c Commands) Validate(options *check.Options) error {
	if c != (Commands{}) && (c.Cut == "" || c.Heal == "" || !options.PeerAddress.IsValid()) {
		return errors.New("--cut, --heal and --peer go together")
	}
	return nil
}

// New returns the peer of a run. With commands it is --peer, for the checks that need no more than a cut. For all others
// it is the lab's second node.
func New(commands Commands) check.Peer { return &either{commands: commands} }

type either struct {
	commands Commands
	lab      labNode
}

func (e *either) Serve(t *check.T, env *check.Env, needs check.PeerNeeds, use func(check.Server) error) error {
	cutSuffices := needs.Service == check.PingService && !needs.Drops
	if cutSuffices && e.commands.Cut != "" {
		return useRemote(t, env, e.commands, use)
	}
	err := e.lab.serve(t, env, needs, use)
	if cutSuffices && errors.Is(err, errNoSecondNode) {
		return errNoSecondNode + ", or give --peer, --cut, --heal, --disruptive and --device"
	}
	return err
}

func (e *either) Leaks(ctx context.Context) ([]watch.Leak, error) { return e.lab.leaks(ctx) }

// remote is "rdmascope ping --listen" on --peer.
type remote struct {
	t        *check.T
	env      *check.Env
	commands Commands
	route    check.Route
}

func useRemote(t *check.T, env *check.Env, commands Commands, use func(check.Server) error) error {
	if !env.MayDisrupt() {
		return check.Skip("cutting a link can break other programs' connections: allow it with --disruptive --device DEV")
	}
	routes, err := builtin.Routes(t, env)
	if err != nil {
		return err
	}
	if err := env.NeedsRoot(); err != nil {
		return err
	}
	return use(remote{t, env, commands, routes[0]})
}

func (r remote) Route() check.Route { return r.route }

func (r remote) Cut() (heal func() error, err error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if heal, err = r.env.Journal.Record(undo.RunCommand(dir, r.commands.Heal)); err != nil {
		return nil, err
	}
	return heal, usercmd.MustSucceed(r.t, r.env, usercmd.Script{Text: r.commands.Cut, Role: "cut"})
}

func (remote) DropNext(ib.CMMessage) error          { return errors.ErrUnsupported }
func (remote) DropPending() (bool, error)           { return false, errors.ErrUnsupported }
func (remote) Counters() (snapshot.Counters, error) { return nil, errors.ErrUnsupported }
func (remote) TakeOver() error                      { return errors.ErrUnsupported }
func (remote) Announce() error                      { return errors.ErrUnsupported }
