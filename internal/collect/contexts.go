package collect

import (
	"errors"
	"io/fs"

	"rdmascope/internal/driver"
	"rdmascope/internal/linux/nldev"
	"rdmascope/internal/snapshot"
)

// contextSteps reads the raw contexts that were asked for. Each costs a firmware command, so only the last sample has them.
func (m sampling) contextSteps(t target, kinds []snapshot.Kind, into *snapshot.DeviceSample) (steps []step) {
	if !m.last || !m.wants(RawContexts|QPContexts|CQContexts) {
		return nil
	}
	d := driver.Named(m.sys.Driver(t.name))
	for _, kind := range kinds {
		decodable := kind == snapshot.KindQP && m.wants(QPContexts) && d.Decoder.RawQP || kind == snapshot.KindCQ && m.wants(CQContexts) && d.Decoder.RawCQ
		switch {
		case m.wants(RawContexts) && kind.HasRaw():
			steps = append(steps, step{snapshot.RawSource(kind), func(s *reading) error {
				return m.readRaw(s, t, kind, into, func(*snapshot.Object) bool { return true })
			}})
		case decodable:
			steps = append(steps, step{snapshot.RawSource(kind), func(s *reading) error { return m.readDecodable(s, t, kind, into, d) }})
		}
	}
	return steps
}

// readDecodable reads only the contexts that the driver's decoder takes, and with Options.PID only that process's.
func (m sampling) readDecodable(s *reading, t target, kind snapshot.Kind, into *snapshot.DeviceSample, d *driver.Driver) error {
	err := m.readRaw(s, t, kind, into, func(o *snapshot.Object) bool {
		return d.DecodesRaw(o) && (m.options.PID == 0 || m.snap.Tasks[o.PID].PID == m.options.PID)
	})
	if errors.Is(err, fs.ErrPermission) {
		return absentError("raw contexts need CAP_NET_ADMIN: run as root")
	}
	return err
}

// readRaw reads the raw contexts of the objects that wanted accepts. wanted may read the snapshot.
func (m sampling) readRaw(s *reading, t target, kind snapshot.Kind, into *snapshot.DeviceSample, wanted func(*snapshot.Object) bool) error {
	var asked []snapshot.Object
	var places []int
	s.keep(func() {
		for i := range into.Objects[kind] {
			if o := &into.Objects[kind][i]; wanted(o) {
				asked, places = append(asked, *o), append(places, i)
			}
		}
	})
	return m.withDevice(t, func(conn *nldev.Conn) error {
		raw, err := conn.RawContexts(m.ctx, t.handle, asked, nldev.Query{Pacer: m.pacer, Progress: s.alive})
		s.keep(func() {
			for i, context := range raw {
				into.Objects[kind][places[i]].EnsureDriver().Raw = context
			}
		})
		if errors.Is(err, nldev.ErrNoRaw) {
			return absentError(err.Error())
		}
		return err
	})
}
