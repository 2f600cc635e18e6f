// Package agent runs workloads in a child process, which may crash, hang or be limited without taking the checks along.
package agent

import (
	"context"
	"encoding/json"
	"net/netip"
	"os"
	"runtime"
	"time"

	"rdmascope/internal/linux/hotplug"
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

	Begin   *begin         `json:",omitempty"`
	Collect *time.Duration `json:",omitempty"`

	Hold    *hold          `json:",omitempty"`
	Release *time.Duration `json:",omitempty"`
	Remove  *hotplug.Plan  `json:",omitempty"`

	Mount        *Mount      `json:",omitempty"`
	AwaitWrite   *awaitWrite `json:",omitempty"`
	VerifyWrites bool        `json:",omitempty"`
}

type play struct {
	Name    scenario.Name
	Setting scenario.Setting
}

type answer struct {
	Attempt     Attempt               `json:",omitzero"`
	Verdict     scenario.Verdict      `json:",omitzero"`
	Address     netip.AddrPort        `json:",omitzero"`
	Connections []workload.Connection `json:",omitempty"`
	Released    Released              `json:",omitzero"`
	Time        time.Time             `json:",omitzero"`
	Count       int                   `json:",omitempty"`
	Error       string                `json:",omitempty"`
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
		var s state
		// Not standard output, on which a provider library may print.
		jobs, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.NewFile(3, "answers"))
		for {
			var next job
			if jobs.Decode(&next) != nil || answers.Encode(s.do(next)) != nil {
				return
			}
		}
	}()
	<-done
}

// state is what one job leaves for the next.
type state struct {
	peer       scenario.Peer
	background background
	holder     *workload.Holder
	writer     *workload.FileWriter
}

func (s *state) do(j job) (a answer) {
	var err error
	switch ctx := context.Background(); {
	case j.Connect != nil:
		a.Attempt, err = j.Connect.run(ctx)
	case j.Play != nil:
		a.Verdict = scenario.Play(ctx, j.Play.Name, j.Play.Setting, func() (scenario.RemotePeer, error) { return Start() })
	case j.Order != nil:
		a.Address, err = s.peer.Obey(*j.Order)
	case j.Begin != nil:
		s.background.begin(*j.Begin)
	case j.Collect != nil:
		a.Connections = s.background.collect(*j.Collect)
	case j.Hold != nil:
		s.holder, err = workload.Hold(j.Hold.Address, j.Hold.Timeout)
	case j.Release != nil:
		a.Released, err = release(s.holder, *j.Release)
	case j.Remove != nil:
		err = j.Remove.Remove()
	case j.Mount != nil:
		s.writer, err = j.Mount.startWriting()
	case j.AwaitWrite != nil:
		a.Time, err = j.AwaitWrite.run(s.writer)
	case j.VerifyWrites && s.writer != nil:
		a.Count, err = s.writer.Verify()
	default:
		err = errNotWriting
	}
	if err != nil {
		a.Error = workload.AsFailure("", err).Error()
	}
	return a
}
