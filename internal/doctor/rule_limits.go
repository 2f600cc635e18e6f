package doctor

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

const (
	memlockLow      ID = "memlock-low"
	cgroupExhausted ID = "cgroup-exhausted"
)

func limitsRule() *Rule {
	return &Rule{Number: 9, Name: "limits", Title: "Memlock and cgroup limits", examine: examineLimits, Kinds: []Kind{
		{ID: memlockLow, noun: "process", Meaning: "The limit on locked memory is low, or nearly used up."},
		{ID: cgroupExhausted, noun: "limit", Meaning: "An rdma cgroup's limit is low, or nearly used up."},
	}}
}

const (
	// defaultMemlock has been the kernel's since Linux 5.16. It serves small programs; collectives need ampleMemlock.
	defaultMemlock, ampleMemlock = 8 << 20, 1 << 30
	// fewestObjects is what one connection takes: a PD, a CQ, a QP and a few MRs.
	fewestObjects = 8
)

func nearly(used, limit uint64) bool { return float64(used) >= 0.9*float64(limit) }

func examineLimits(h *host) {
	if len(h.ports) == 0 {
		return
	}
	for _, v := range h.views {
		examineMemlock(v)
		for _, limit := range v.CgroupLimits {
			examineCgroup(v, limit)
		}
	}
}

func examineMemlock(v *view) {
	limit, known := v.Limits[snapshot.LimitMemlock]
	if !known || limit.Soft == snapshot.Unlimited || v.capable(unix.CAP_IPC_LOCK) {
		return
	}
	const lasting = "To last: \"* - memlock unlimited\" in limits.conf, LimitMEMLOCK=infinity in a unit (slurmd's too), --ulimit memlock=-1 for a container."
	o := observation{
		id: memlockLow, severity: Warning, subject: v.name, pid: v.PID, variant: size(limit.Soft),
		summary:  fmt.Sprintf("The memlock limit of %s is only %s, beyond which registering memory fails.", v.name, size(limit.Soft)),
		evidence: []string{fmt.Sprintf("%s: limit %s, %s pinned, no CAP_IPC_LOCK", v.name, size(limit.Soft), size(v.Pinned.V))},
		fix:      advise("Lift the limit. %s", lasting).run("prlimit --pid %s --memlock=unlimited", v.PID),
	}
	if v.shell {
		o.fix = advise("Lift the limit: ulimit -l unlimited. %s", lasting)
	}
	collective := slices.ContainsFunc(v.Libraries, func(name string) bool {
		return strings.Contains(name, "ccl.") || strings.HasPrefix(name, "libucp") || strings.HasPrefix(name, "libmpi")
	})
	switch {
	case v.Pinned.V > 0 && nearly(v.Pinned.V, limit.Soft):
		o.severity, o.variant = severityIf(v.Pinned.V >= limit.Soft, Error, Warning), "used"
		o.summary = fmt.Sprintf("%s has pinned %s of its memlock limit of %s.", v.name, size(v.Pinned.V), size(limit.Soft))
	case limit.Soft >= ampleMemlock:
		return
	case limit.Soft >= defaultMemlock && !collective:
		o.severity = Info
	}
	v.host.found(o)
}

func examineCgroup(v *view, limit snapshot.CgroupLimit) {
	o := observation{
		id: cgroupExhausted, severity: Warning, subject: fmt.Sprint(limit.Dir, " ", limit.Device, " ", limit.Resource), device: limit.Device,
		evidence: []string{fmt.Sprintf("%s: %s %s: max %d, current %d", limit.Dir, limit.Device, limit.Resource, limit.Max, limit.Current.V)},
		fix:      advise("Raise the limit, or have the program free what it does not use.").run("echo %s > %s", limit.Device+" "+limit.Resource+"=max", limit.Dir+"/rdma.max"),
	}
	objects := limit.Resource == "hca_object"
	switch {
	case limit.Max == 0 || limit.Current.OK && nearly(limit.Current.V, limit.Max):
		// All of a few handles may be in use by design.
		o.severity = severityIf(limit.Max == 0 || objects && limit.Current.V >= limit.Max, Error, Warning)
		o.summary = fmt.Sprintf("The cgroup of %s uses %d of its %d %ss on %s, beyond which creating one fails.", v.name, limit.Current.V, limit.Max, limit.Resource, limit.Device)
	case objects && limit.Max < fewestObjects:
		o.variant, o.summary = "low", fmt.Sprintf("The cgroup of %s allows only %s on %s.", v.name, text.Count(int(limit.Max), "object"), limit.Device)
	default:
		return
	}
	v.host.found(o)
}
