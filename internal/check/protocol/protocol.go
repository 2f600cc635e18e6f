// Package protocol is the check that runs the scenarios of the connection manager's less common paths.
package protocol

import (
	"errors"
	"strings"

	"rdmascope/internal/check"
	"rdmascope/internal/check/result"
	"rdmascope/internal/check/shared/builtin"
	"rdmascope/internal/text"
	"rdmascope/internal/workload/scenario"
)

// New returns the check.
func New() check.Check {
	return check.Check{Name: "protocol", Claim: "refusals, private data, options, disconnects, lookups and killed peers behave", Run: run}
}

func run(t *check.T, env *check.Env) error {
	sites, err := env.Sites(t)
	if err != nil {
		return err
	}
	sites = check.OncePerPort(sites)
	if env.PeerAddress.IsValid() || env.UserWorkload() != "" {
		t.Detailf("these scenarios steer both ends, so they use neither --peer nor --workload")
	}
	return builtin.WithAgent(t, env, func(agent *builtin.Agent) error {
		total := 0
		for _, site := range sites {
			// On a port where nothing connects, every scenario would wait for its timeout.
			if _, err := agent.Connect(check.Route{Site: site}); err != nil {
				return err
			}
			passed, err := playAll(t, agent, site)
			if err != nil {
				return err
			}
			total += passed
		}
		t.Summarize("%s behaved as promised on %s", text.Count(total, "scenario"), text.Count(len(sites), "port"))
		return nil
	})
}

// playAll goes on after a scenario that fails, as long as the agent is alive.
func playAll(t *check.T, agent *builtin.Agent, site check.Site) (passed int, err error) {
	var inapplicable []string
	for _, each := range scenario.Protocol {
		err := agent.Play(each.Name, site)
		problem, failed := errors.AsType[result.Problem](err)
		switch {
		case err == nil:
			passed++
		case check.IsSkip(err):
			inapplicable = append(inapplicable, string(each.Name))
		case failed && !agent.HasExited():
			t.Fail(problem)
		default:
			return passed, err
		}
	}
	if len(inapplicable) > 0 {
		t.Detailf("these scenarios do not apply to %s: %s", site.Port, strings.Join(inapplicable, ", "))
	}
	return passed, nil
}
