package driver

import (
	"slices"
	"testing"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

func TestEachNameLeadsToOneDriver(t *testing.T) {
	for _, d := range All() {
		for _, name := range append([]string{d.Name}, d.Parents...) {
			if got := Named(name); got != d {
				t.Errorf("%s leads to %q, want %q", name, got.Name, d.Name)
			}
		}
		if d.Module == "" || d.Provider == "" || d.Soft != (d.Identifies != nil) {
			t.Errorf("%s is incomplete: %+v", d.Name, d)
		}
	}
	for _, name := range []string{"", "e1000e"} {
		if d := Named(name); d.Name != "" || d.Soft {
			t.Errorf("%q leads to %+v", name, d)
		}
	}
}

func TestFromDeviceName(t *testing.T) {
	for device, want := range map[string]string{"rxe_eth0": RXE, "mlx5_3": "mlx5", "rocep1s0": "", "": ""} {
		if got := FromDeviceName(device).Name; got != want {
			t.Errorf("%q: got %q, want %q", device, got, want)
		}
	}
}

type files map[string]string

func (f files) Has(name string) bool           { return f[name] != "" }
func (f files) TextOrEmpty(name string) string { return f[name] }

func TestFromSysfs(t *testing.T) {
	for want, device := range map[string]files{
		RXE: {"parent": "eth0"},
		SIW: {"node_desc": "Software iWARP stack"},
		"":  {"node_desc": "Software iWARP stack", "board_id": "MT_0000000222"},
	} {
		if got := FromSysfs(device).Name; got != want {
			t.Errorf("%v: got %q, want %q", device, got, want)
		}
	}
}

func TestDetection(t *testing.T) {
	seven := ib.QPSettings{AckTimeout: opt.Of[ib.AckTimeout](14), RetryCount: opt.Of[uint8](7)}
	for _, c := range []struct {
		driver   string
		settings ib.QPSettings
		want     opt.Value[time.Duration]
	}{
		{RXE, seven, opt.Of(ib.Forever)},
		{"mlx5_core", seven, opt.Of(8 * 4096 * time.Nanosecond << 14)},
		{"", ib.QPSettings{AckTimeout: opt.Of[ib.AckTimeout](0)}, opt.Of(ib.Forever)},
		{"", ib.QPSettings{RetryCount: opt.Of[uint8](7)}, opt.Value[time.Duration]{}},
	} {
		if got := Named(c.driver).Detection(c.settings); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestACounterHasOneMeaning(t *testing.T) {
	seen := map[string]Meaning{}
	for meaning := range Meaning(meanings) {
		for _, name := range Counters(meaning) {
			if other, twice := seen[name]; twice {
				t.Errorf("%s has the meanings %d and %d", name, other, meaning)
			}
			seen[name] = meaning
		}
	}
	for name, want := range map[string]Meaning{"symbol_error": Damage, "out_of_buffer": NoReceivePosted, "sq_num_tree": RetriesExceeded} {
		if seen[name] != want {
			t.Errorf("%s has meaning %d, want %d", name, seen[name], want)
		}
	}
}

func TestTrafficIsCountedOnce(t *testing.T) {
	for _, c := range []struct{ has, want []string }{
		{[]string{"port_rcv_packets", "port_rcv_packets_64"}, []string{"port_rcv_packets_64"}},
		{[]string{"rx_pkts", "port_rcv_packets"}, []string{"port_rcv_packets"}},
		{[]string{"ip6InPkts", "ip4InPkts"}, []string{"ip4InPkts", "ip6InPkts"}},
		{[]string{"tx_pkts"}, nil},
	} {
		got := TrafficCounters(PacketsReceived, func(name string) bool { return slices.Contains(c.has, name) })
		if !slices.Equal(got, c.want) {
			t.Errorf("of %q: got %q, want %q", c.has, got, c.want)
		}
	}
}

func TestGuessesFromNames(t *testing.T) {
	for name, want := range map[string]bool{"packet_seq_err": true, "RetransSegs": true, "req_cqe_error": false, "ack_deferred": false, "rx_pkts": false} {
		if IsErrorCounter(name) != want {
			t.Errorf("IsErrorCounter(%s) is not %t", name, want)
		}
	}
	for name, want := range map[string]PauseUnit{
		"rx_prio3_pause": PauseFrames, "rx_prio3_pause_duration": PauseMicroseconds, "rx_prio3_pause_transition": NotPause,
		"tx_pause_storm_error_events": PauseStorms, "pfc_pri0_rx_duration_us": PauseOtherTime, "rx_packets": NotPause,
	} {
		if got := PauseUnitOf(name); got != want {
			t.Errorf("%s has unit %d, want %d", name, got, want)
		}
	}
}

func TestSettingsNeedTheirNames(t *testing.T) {
	if got, want := SettingsPatterns("mlx5_0", ""), []string{"sys/class/infiniband/mlx5_0/tc/*/traffic_class"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	want := []string{"/sys/class/infiniband/mlx5_0/tc/1/", "/sys/kernel/debug/mlx5/0000:01:00.0/"}
	if got := Named("mlx5_core").SettingsDirs("mlx5_0", "0000:01:00.0", 1); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMLX5Status(t *testing.T) {
	for syndrome, want := range map[uint8]string{0: "SUCCESS", 0x15: "RETRY_EXC_ERR", 0x77: "GENERAL_ERR"} {
		if got := MLX5Status(syndrome).String(); got != want {
			t.Errorf("syndrome %#x is %s, want %s", syndrome, got, want)
		}
	}
}
