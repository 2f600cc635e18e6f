package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rdmascope/internal/lab"
)

func TestContextsShowAStalledSend(t *testing.T) {
	t.Parallel()
	g := imitating(t, lab.MLX5)
	script, err := os.ReadFile("../scripts/confirm-hardware")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(g.Dir, "confirm-hardware"), script, 0o755); err != nil {
		t.Fatal(err)
	}
	// The script compares the contexts of an idle connection with its settings, and runs doctor beside it.
	idle := runEach(t, g, "./confirm-hardware 192.0.2.1", "tar -xzOf rdmascope-hardware-*.tar.gz --wildcards '*/doctor.txt'; rm rdmascope-hardware-*")
	if strings.Count(idle[0], "confirmed") != 9 || idle[1] == "" || strings.Contains(idle[1], "work-stalled") {
		t.Errorf("with an idle connection:\n%s", idle)
	}

	// The holder's client has posted 5 receives and 4 sends, of which the server had a receive for one.
	startHolder(t, g, "", "mlx5_0 queues")
	out := runEach(t, g, "rdmascope doctor --json || :", "rdmascope res qp -dd", "rdmascope timeouts --no-probes --json")
	wantText(t, out[0], "work-stalled", "on 1 QP ", "3 blocks in the send queue")
	wantText(t, out[1], "peer 192.0.2.1", "mtu 1024 ack-timeout 17 retry-count 7 rnr-retry 7", "sends 3/", "receives 5/")
	wantText(t, out[2], `"ack_timeout": 17`, `"ack_timeout": "observed"`, `"outstanding": 3`)
}
