package snapshottest

import (
	_ "embed"
	"encoding/json"

	"rdmascope/internal/snapshot"
)

//go:embed testdata/mlx5-objects.json
var mlx5Objects []byte

// Captured is Host with the QPs and CQs of "lab run --imitate mlx5", raw contexts included, in both samples. QPs 20 and
// 21 are connected to each other at 192.0.2.1. QP 20 has 5 receives and 3 stalled sends, and CQ 4 has 2 completions.
func Captured() *snapshot.Snapshot {
	s := Host()
	for _, sample := range s.Samples {
		var objects []snapshot.Object
		if err := json.Unmarshal(mlx5Objects, &objects); err != nil {
			panic(err)
		}
		byKind := map[snapshot.Kind][]snapshot.Object{}
		for _, o := range objects {
			byKind[o.Kind] = append(byKind[o.Kind], o)
		}
		sample.Devices["mlx5_4"].Objects = byKind
	}
	return s
}
