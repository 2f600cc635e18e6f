package snapshot

import (
	"regexp"
	"strings"
	"sync"
)

// GroupKind is what sort of thing runs a process.
type GroupKind string

// The kinds of group.
const (
	GroupSlurm     GroupKind = "slurm"
	GroupPod       GroupKind = "pod"
	GroupContainer GroupKind = "container"
	GroupUnit      GroupKind = "unit"
	GroupCgroup    GroupKind = "cgroup"
)

// Group is the job, pod, container or service that a cgroup stands for. The root cgroup has the zero Group.
type Group struct {
	Kind GroupKind
	ID   string
}

func (o Group) String() string {
	if o.Kind == "" {
		return ""
	}
	return string(o.Kind) + ":" + o.ID
}

type groupPattern struct {
	kind    GroupKind
	pattern *regexp.Regexp
}

// groupPatterns goes from the outermost kind in: a container in a Slurm job belongs to the job.
var groupPatterns = sync.OnceValue(func() []groupPattern {
	return []groupPattern{
		{GroupSlurm, regexp.MustCompile(`slurm.*/job_(\d+)(?:/|$)`)},
		{GroupSlurm, regexp.MustCompile(`slurmstepd\.scope/(s[0-9A-Z]{13})(?:/|$)`)},
		{GroupPod, regexp.MustCompile(`[/-]pod([0-9a-f]{8}[-_][-_0-9a-f]{27}|[0-9a-f]{32})`)},
		{GroupContainer, regexp.MustCompile(`[/:-]([0-9a-f]{12})[0-9a-f]{52}(?:\.scope)?(?:/|$)`)},
		{GroupContainer, regexp.MustCompile(`/(?:lxc\.payload\.|lxc/)([^/]+)`)},
		{GroupContainer, regexp.MustCompile(`/machine\.slice/(?:machine-|systemd-nspawn@)([^/]+)\.(?:scope|service)`)},
		{GroupUnit, regexp.MustCompile(`.*/([^/]+\.(?:service|scope|mount|socket))(?:/|$)`)},
	}
})

// GroupOf reads the group from a cgroup's path.
func GroupOf(cgroup string) Group {
	if cgroup == "" || cgroup == "/" {
		return Group{}
	}
	for _, p := range groupPatterns() {
		if match := p.pattern.FindStringSubmatch(cgroup); match != nil {
			if p.kind == GroupPod {
				return Group{p.kind, strings.ReplaceAll(match[1], "_", "-")} // systemd's driver escapes the UID's dashes
			}
			return Group{p.kind, match[1]}
		}
	}
	return Group{GroupCgroup, cgroup}
}
