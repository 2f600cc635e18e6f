package redact

import (
	"encoding/json"
	"strings"
	"testing"

	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/snapshottest"
)

func TestMemoryKeysAreMaskedAndNothingElse(t *testing.T) {
	s := snapshottest.Host()
	Policy{}.Apply(s)
	for _, sample := range s.Samples {
		objects := sample.Device("mlx5_4").Objects
		if mr := objects[snapshot.KindMR][0]; mr.MR.RKey.OK || mr.MR.LKey.OK || mr.Driver.Raw != nil || mr.MR.Length != 1<<30 {
			t.Errorf("MR: %+v, %+v", mr.MR, mr.Driver)
		}
		if objects[snapshot.KindQP][1].Driver.Raw == nil {
			t.Error("a QP's raw context is gone")
		}
	}
}

func TestMemoryKeysAreKeptOnRequest(t *testing.T) {
	s := snapshottest.Host()
	Policy{KeepKeys: true}.Apply(s)
	if mr := s.Latest().Device("mlx5_4").Objects[snapshot.KindMR][0]; !mr.MR.RKey.OK || s.Scope.KeysMasked {
		t.Errorf("got %+v", mr.MR)
	}
}

func TestNoPolicyKeepsACredential(t *testing.T) {
	for _, policy := range []Policy{{}, {KeepKeys: true}, {Redact: true, Key: "key"}} {
		s := snapshottest.Host()
		s.Host.Environment = map[string]string{"UCX_STATS_DEST": "udp://ann:hunter2@192.0.2.1"}
		s.Processes[0].Environment["NCCL_PLUGIN_ARGS"] = "retries=3,token=hunter2"
		s.Host.Cmdline = "ro rd.iscsi.password=hunter2 iommu=pt"
		s.KernelLog = []snapshot.LogRecord{{Text: "Kernel command line: " + s.Host.Cmdline}}
		s.Modules = []snapshot.Module{{Name: "ko2iblnd", Parameters: map[string]string{"secret": "hunter2"}}}
		s.Transports = []snapshot.Transport{{
			Identity: "nfs://ann:hunter2@filer/x on /x", Options: "rw,password=hunter2,proto=rdma", Address: "traddr=192.0.2.1,tls_key=hunter2",
			Attrs: map[string]string{"dhchap_secret": "hunter2", "param_x": "DHHC-1:00:hunter2:", "kato": "5"},
		}}
		policy.Apply(s)
		text, err := json.Marshal(s)
		if err != nil || strings.Contains(string(text), "hunter2") {
			t.Errorf("%+v leaves %s, %v", policy, text, err)
		}
		if s.Transports[0].Attrs["kato"] != "5" || !policy.Redact && s.Host.Cmdline != "ro rd.iscsi.password=*** iommu=pt" {
			t.Errorf("%+v masks too much: %+v, %q", policy, s.Transports, s.Host.Cmdline)
		}
	}
}
