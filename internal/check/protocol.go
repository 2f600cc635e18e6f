package check

import (
	"errors"
	"fmt"
	"strings"

	"rdmascope/internal/text"
	"rdmascope/internal/workload/agent"
	"rdmascope/internal/workload/scenario"
)

func checkProtocol(t *trial) error {
	sites, err := t.sites()
	if err != nil {
		return err
	}
	sites = oncePerPort(sites)
	if t.Peer.IsValid() || t.userWorkload() != "" {
		t.detailf("these scenarios steer both ends, so they use neither --peer nor --workload")
	}
	played := 0
	err = t.withAgent(func(child *agent.Child) error {
		for _, s := range sites {
			// Where nothing connects, each scenario would only time out in its turn.
			if _, err := t.connect(child, route{site: s}); err != nil {
				return err
			}
			n, err := t.playProtocol(child, s)
			if played += n; err != nil {
				return err
			}
		}
		return nil
	})
	t.Summary = fmt.Sprintf("%s behaved as promised on %s", text.Count(played, "scenario"), text.Count(len(sites), "port"))
	return err
}

func (t *trial) playProtocol(child *agent.Child, s site) (played int, err error) {
	var inapplicable []string
	for _, each := range scenario.Protocol {
		var problem Problem
		switch err := t.play(child, each.Name, s); {
		case errors.As(err, new(skip)):
			inapplicable = append(inapplicable, string(each.Name))
		case errors.As(err, &problem) && !child.HasExited():
			t.Problems = append(t.Problems, problem)
		case err != nil:
			return played, err
		default:
			played++
		}
	}
	if len(inapplicable) > 0 {
		t.detailf("%s has no such paths: %s", s.port, strings.Join(inapplicable, ", "))
	}
	return played, nil
}
