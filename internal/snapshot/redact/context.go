package redact

import (
	"rdmascope/internal/driver"
	"rdmascope/internal/snapshot"
)

// decodeContexts stores what can be decoded of raw contexts and driver attributes, which are about to be removed.
// A decoded peer is an address like any other, and so is replaced. A context that cannot be trusted is not kept.
func decodeContexts(s *snapshot.Snapshot) {
	for _, device := range s.Devices {
		d := driver.Named(device.Driver)
		for _, sample := range s.Samples {
			for _, kind := range []snapshot.Kind{snapshot.KindQP, snapshot.KindCQ} {
				objects := sample.Device(device.Name).Objects[kind]
				for i := range objects {
					if o := &objects[i]; o.Driver != nil {
						o.Driver.QP, _ = d.QPContext(o)
						o.Driver.CQ, _ = d.CQContext(o)
					}
				}
			}
		}
	}
}
