package proc

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/linux/pseudofs"
	"rdmascope/internal/linux/pseudofs/pseudofstest"
	"rdmascope/internal/property"
	"rdmascope/internal/snapshot"
)

func TestOwners(t *testing.T) {
	id := strings.Repeat("0123456789abcdef", 4)
	const uid = "1f2e3d4c-0000-4111-8222-0123456789ab"
	for cgroups, want := range map[string]string{
		"0::/": "",
		"0::/system.slice/slurmstepd.scope/job_812/step_0/user/task_3":                            "slurm:812",
		"5:freezer:/slurm/uid_1000/job_9/step_batch\n1:name=systemd:/system.slice/slurmd.service": "slurm:9",
		"0::/system.slice/docker-" + id + ".scope":                                                "container:0123456789ab",
		"3:cpu:/docker/" + id:                         "container:0123456789ab",
		"0::/kubepods/burstable/pod" + uid + "/" + id: "pod:" + uid,
		"0::/kubepods.slice/kubepods-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice/cri-containerd-" + id + ".scope": "pod:" + uid,
		"0::/lxc.payload.web/system.slice/a.service":                            "container:web",
		"0::/user.slice/user-0.slice/user@0.service/app.slice/training.service": "unit:training.service",
		"0::/batch/a:b": "cgroup:/batch/a:b",
	} {
		if got := snapshot.GroupOf(owningCgroup(parseCgroups(cgroups))).String(); got != want {
			t.Errorf("%q: got %q, want %q", cgroups, got, want)
		}
	}
}

func TestCgroupLimitsIncludeThoseAbove(t *testing.T) {
	root := pseudofs.At(pseudofstest.Tree(t, map[string]string{
		"proc/7/cgroup": "0::/a/b\n", "proc/self/mounts": "none /cg cgroup2 rw 0 0\n",
		"cg/a/b/rdma.max": "rxe0 hca_handle=max hca_object=max \n",
		"cg/a/rdma.max":   "rxe0 hca_handle=max hca_object=6 \n", "cg/a/rdma.current": "rxe0 hca_handle=1 hca_object=5 \n",
	}))
	if got := fmt.Sprint(In(root.Sub("proc")).CgroupLimits(7, root)); got != "[{/cg/a rxe0 hca_object 6 {5 true}}]" {
		t.Errorf("got %s", got)
	}
}

func TestOwnProcess(t *testing.T) {
	pid := uint32(os.Getpid())
	p, err := New("/proc").Process(pid)
	if _, limited := p.Limits[snapshot.LimitMemlock]; err != nil || !limited || p.Parent != uint32(os.Getppid()) || len(p.Threads) < 2 {
		t.Fatalf("%+v, %v", p, err)
	}
	if task, err := New("/proc").Task(p.Threads[1].TID); err != nil || task.PID != pid || task.ProcessComm != p.Comm {
		t.Errorf("%+v, %v", task, err)
	}
}

func TestOnlyRDMAVariablesAreKept(t *testing.T) {
	root := pseudofstest.Tree(t, map[string]string{"7/environ": "HOME=/h\x00UCX_IB_PKEY=1\x00NCCL_X=a=b\x00NCCL_X=later\x00NCCL_API_KEY=k\x00FI_TOKEN=t\x00"})
	if env, err := New(root).Environment(7); fmt.Sprint(env) != "map[NCCL_X:a=b UCX_IB_PKEY:1]" {
		t.Errorf("got %v, %v", env, err)
	}
}

const mountStats = `device proc mounted on /proc with fstype proc
device 192.0.2.9:/a mounted on /tcp with fstype nfs4 statvers=1.1
	xprt:	tcp 0 1 2
device 192.0.2.9:/b mounted on /my\040data with fstype nfs4 statvers=1.1
	opts:	rw,proto=rdma,port=20049
	xprt:	rdma 0 1 3 0 9 120 119
`

func TestNFSMounts(t *testing.T) {
	mounts := parseMountStats(mountStats)
	if len(mounts) != 1 || mounts[0].Point != "/my data" || mounts[0].Transports[0]["connect_count"] != 3 || mounts[0].Transports[0]["recvs"] != 119 {
		t.Errorf("got %+v", mounts)
	}
}

func TestMappingsSurviveFormatting(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		start := rapid.Uint64Max(1<<62).Draw(t, "start")
		want := Mapping{start, start + 4096, rapid.Uint64().Draw(t, "offset"), rapid.Uint64().Draw(t, "inode")}
		text := fmt.Sprintf("1-2 r--p 0 0:0 1 /lib/libc.so\n%x-%x rw-s %08x 00:05 %d   /dev/infiniband/uverbs0 (deleted)\n", want.Start, want.End, want.Offset, want.Inode)
		if got := parseMaps(text); len(got.Mappings) != 1 || got.Mappings[0] != want || got.Libraries != nil {
			t.Fatalf("got %+v", got)
		}
	})
}

func FuzzTexts(f *testing.F) {
	f.Add(mountStats)
	f.Add("Max locked memory         8388608              unlimited            bytes\n0::/a.scope\n1-2 rw-s 0 0:0 1 /dev/infiniband/uverbs0\n")
	f.Fuzz(func(t *testing.T, text string) {
		parseMountStats(text)
		parseLimits(text)
		parseRDMAResources(text)
		snapshot.GroupOf(owningCgroup(parseCgroups(text)))
		for _, m := range parseMaps(text).Mappings {
			if m.End <= m.Start {
				t.Errorf("mapping %+v", m)
			}
		}
	})
}
