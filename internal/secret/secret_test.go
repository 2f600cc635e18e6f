package secret

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
)

func TestMask(t *testing.T) {
	for text, want := range map[string]string{
		"https://ann:hunter2@example.org/x":                          "https://***@example.org/x",
		"redis://:hu@nt/er2@head1:6379,redis://tok@head2":            "redis://***@head1:6379,redis://***@head2",
		"http://h/p?id=3&access_token=abc&x=1":                       "http://h/p?id=3&access_token=***&x=1",
		"ro rd.iscsi.password=a,b quiet":                             "ro rd.iscsi.password=*** quiet",
		`ro rootpw=x k3s.token="a b" "db.secret=c d" quiet`:          `ro rootpw=*** k3s.token=*** "db.secret=***" quiet`,
		"netroot=iscsi:ann:hunter2@192.0.2.1::3260::iqn.2026-01.org": "netroot=iscsi:***@192.0.2.1::3260::iqn.2026-01.org",
		"rw,username=ann,password=hunter2,proto=rdma":                "rw,username=ann,password=***,proto=rdma",
		"nvme connect -S DHHC-1:00:YWJj+/=: --tls_key k -t rdma":     "nvme connect -S *** --tls_key *** -t rdma",
		`{"user": "ann", "apiKey": "a\"b"}`:                          `{"user": "ann", "apiKey": ***}`,
		"curl -H Authorization: Basic YW5u":                          "curl -H ***",
	} {
		if got := Mask(text); got != want {
			t.Errorf("%s\ngives %s\n want %s", text, got, want)
		}
	}
}

func TestHarmlessTextIsKept(t *testing.T) {
	for _, text := range []string{
		"iommu.passthrough=1 crashkernel=1G-:128M@16M vconsole.keymap=us module.sig_enforce=1",
		"rw,vers=4.2,proto=rdma,port=20049,sec=krb5p", "pkey=0xffff P_Key=0x8001 rkey=0x12", "https://example.org/@ann", "password=",
	} {
		if got := Mask(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestMaskValue(t *testing.T) {
	for _, c := range [][3]string{
		{"NCCL_S3_SECRET", "1234", "***"},
		{"dhchap_ctrl_secret", "x", "***"},
		{"NCCL_STORE", "ann:hunter2@head1:99", "***@head1:99"},
		{"NCCL_STORE", "etcd://ann:hunter2@head1:99", "etcd://***@head1:99"},
		{"NCCL_PLUGIN_ARGS", "hf_" + strings.Repeat("a", 30), "***"},
		{"NCCL_IB_HCA", "^=mlx5_0:1,mlx5_1:1", "^=mlx5_0:1,mlx5_1:1"},
		{"UCX_IB_PKEY", "0x7fff", "0x7fff"},
		{"NCCL_CACHE_BYPASS", "true", "true"},
	} {
		if got := MaskValue(c[0], c[1]); got != c[2] {
			t.Errorf("%s=%s gives %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestNoPartOfAPasswordIsLeft(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		password := rapid.StringMatching(`Z[Z@/:#?%,;&!$]{0,10}Z`).Filter(func(s string) bool { return !strings.Contains(s, "://") }).Draw(t, "password")
		form := rapid.SampledFrom([]string{"s3://ann:PW@host/path", "a=1 password=PW b=2", "ann:PW@host", "run --token PW now", "x,pass=PW,y=1"}).Draw(t, "form")
		got := MaskValue("NCCL_ARGS", strings.Replace(form, "PW", password, 1))
		if strings.Contains(got, "Z") || MaskValue("NCCL_ARGS", got) != got {
			t.Fatalf("got %s, and then %s", got, MaskValue("NCCL_ARGS", got))
		}
	})
}

func FuzzMask(f *testing.F) {
	f.Add(`a://b:c@d "key=e f" --token g`)
	f.Fuzz(func(t *testing.T, before string) {
		if got := Mask(before + " https://ann:hunter2@example.org"); strings.HasSuffix(got, "hunter2@example.org") {
			t.Errorf("got %q", got)
		}
	})
}

func BenchmarkMaskKernelLog(b *testing.B) {
	for b.Loop() {
		Mask("pci 0000:82:00.0: reg 0x10: [mem 0x38000000-0x39ffffff 64bit pref] type=3 (capable of 252.048 Gb/s)")
	}
}
