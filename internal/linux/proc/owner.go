package proc

import (
	"regexp"
	"strings"
	"sync"
)

// OwnerKind is what sort of thing runs a process.
type OwnerKind string

// The kinds of owner.
const (
	OwnerSlurm     OwnerKind = "slurm"
	OwnerPod       OwnerKind = "pod"
	OwnerContainer OwnerKind = "container"
	OwnerUnit      OwnerKind = "unit"
	OwnerCgroup    OwnerKind = "cgroup"
)

// Owner is the job, pod, container or service that a cgroup stands for. The root cgroup has the zero Owner.
type Owner struct {
	Kind OwnerKind
	ID   string
}

func (o Owner) String() string {
	if o.Kind == "" {
		return ""
	}
	return string(o.Kind) + ":" + o.ID
}

type ownerPattern struct {
	kind    OwnerKind
	pattern *regexp.Regexp
}

// ownerPatterns goes from the outermost kind in: a container in a Slurm job belongs to the job.
var ownerPatterns = sync.OnceValue(func() []ownerPattern {
	return []ownerPattern{
		{OwnerSlurm, regexp.MustCompile(`slurm.*/job_(\d+)(?:/|$)`)},
		{OwnerSlurm, regexp.MustCompile(`slurmstepd\.scope/(s[0-9A-Z]{13})(?:/|$)`)},
		{OwnerPod, regexp.MustCompile(`[/-]pod([0-9a-f]{8}[-_][-_0-9a-f]{27}|[0-9a-f]{32})`)},
		{OwnerContainer, regexp.MustCompile(`[/:-]([0-9a-f]{12})[0-9a-f]{52}(?:\.scope)?(?:/|$)`)},
		{OwnerContainer, regexp.MustCompile(`/(?:lxc\.payload\.|lxc/)([^/]+)`)},
		{OwnerContainer, regexp.MustCompile(`/machine\.slice/(?:machine-|systemd-nspawn@)([^/]+)\.(?:scope|service)`)},
		{OwnerUnit, regexp.MustCompile(`.*/([^/]+\.(?:service|scope|mount|socket))(?:/|$)`)},
	}
})

// OwnerOf reads the owner from a cgroup's path.
func OwnerOf(cgroup string) Owner {
	if cgroup == "" || cgroup == "/" {
		return Owner{}
	}
	for _, p := range ownerPatterns() {
		if match := p.pattern.FindStringSubmatch(cgroup); match != nil {
			if p.kind == OwnerPod {
				return Owner{p.kind, strings.ReplaceAll(match[1], "_", "-")} // systemd's driver escapes the UID's dashes
			}
			return Owner{p.kind, match[1]}
		}
	}
	return Owner{OwnerCgroup, cgroup}
}
