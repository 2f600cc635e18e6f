// Package agent runs workloads in a child process, which may crash, hang or be limited without taking the checks along.
package agent

import (
	"context"
	"encoding/json"
	"net/netip"
	"os"
	"runtime"

	"rdmascope/internal/workload"
	"rdmascope/internal/workload/scenario"
)

// argument, alone on the command line, makes rdmascope an agent.
const argument = "--workload-agent"

// job is one request. Exactly one of its parts is set.
type job struct {
	Connect *Connect        `json:",omitempty"`
	Play    *play           `json:",omitempty"`
	Order   *scenario.Order `json:",omitempty"`
}

type play struct {
	Name    scenario.Name
	Setting scenario.Setting
}

type answer struct {
	Attempt Attempt          `json:",omitzero"`
	Verdict scenario.Verdict `json:",omitzero"`
	Address netip.AddrPort   `json:",omitzero"`
	Error   string           `json:",omitempty"`
}

// IsAgent reports whether this process was started by Start.
func IsAgent() bool { return len(os.Args) == 2 && os.Args[1] == argument }

// Main does the jobs on standard input until that ends.
func Main() {
	// Jobs get other threads: one that drops a capability must be able to end, and the main one cannot.
	runtime.LockOSThread()
	done := make(chan struct{})
	go func() {
		defer close(done)
		var peer scenario.Peer
		// Not standard output, on which a provider library may print.
		jobs, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.NewFile(3, "answers"))
		for {
			var next job
			if jobs.Decode(&next) != nil || answers.Encode(do(next, &peer)) != nil {
				return
			}
		}
	}()
	<-done
}

func do(j job, peer *scenario.Peer) (a answer) {
	var err error
	switch ctx := context.Background(); {
	case j.Connect != nil:
		a.Attempt, err = j.Connect.run(ctx)
	case j.Play != nil:
		a.Verdict = scenario.Play(ctx, j.Play.Name, j.Play.Setting, func() (scenario.RemotePeer, error) { return Start() })
	case j.Order != nil:
		a.Address, err = peer.Obey(*j.Order)
	}
	if err != nil {
		a.Error = workload.AsFailure("", err).Error()
	}
	return a
}
