package diff

import (
	"cmp"
	"slices"

	"rdmascope/internal/driver"
	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/snapshot/query"
)

// Group is one owner's objects of one kind on one device.
type Group struct {
	PID    uint32        `json:"pid,omitempty"`
	Comm   string        `json:"comm,omitempty"`
	Owner  string        `json:"owner,omitempty"`
	Device string        `json:"device"`
	Kind   snapshot.Kind `json:"kind"`
}

// Turnover lists the numbers of the objects that were created and that are gone.
type Turnover struct {
	Group
	Created []uint32 `json:"created"`
	Gone    []uint32 `json:"gone"`
}

// StateChange lists the objects that went from one state to another.
type StateChange struct {
	Group
	From string   `json:"from"`
	To   string   `json:"to"`
	IDs  []uint32 `json:"ids"`
}

// Progress sorts the QPs that were in RTS both times by whether a sequence number advanced.
type Progress struct {
	Group
	Moving []uint32 `json:"moving"`
	Still  []uint32 `json:"still"`
}

type transition struct {
	Group
	from, to string
}

// tally gathers one listing's differences, and remembers where each group's entry is.
type tally struct {
	*Result
	device             *snapshot.Device
	turnover, progress map[Group]int
	transitions        map[transition]int
}

func entry[K comparable, T any](list *[]T, places map[K]int, key K, fresh T) *T {
	place, known := places[key]
	if !known {
		place, places[key], *list = len(*list), len(*list), append(*list, fresh)
	}
	return &(*list)[place]
}

func (t *tally) groupOf(owners *snapshot.Owners, o *snapshot.Object) Group {
	owner := owners.Of(o)
	return Group{owner.PID, owner.Comm, owner.Group, t.device.Name, o.Kind}
}

func (t *tally) turnoverOf(g Group) *Turnover {
	return entry(&t.Objects, t.turnover, g, Turnover{g, []uint32{}, []uint32{}})
}

func (r *Result) compareObjects(a, b side) {
	for _, device := range devicesOf(a.Snapshot, b.Snapshot) {
		for _, kind := range query.ShownKinds {
			before, okBefore := listing(a, device.Name, kind)
			after, okAfter := listing(b, device.Name, kind)
			if okBefore && okAfter {
				t := tally{r, device, map[Group]int{}, map[Group]int{}, map[transition]int{}}
				t.compare(a.Owners(), b.Owners(), before, after)
			} else if okBefore != okAfter || !a.Scope.Folder {
				r.skip("objects of %s: they were not listed both times", device.Name)
			}
		}
	}
	slices.SortStableFunc(r.Objects, func(x, y Turnover) int { return cmp.Or(cmp.Compare(x.PID, y.PID), cmp.Compare(x.Comm, y.Comm)) })
}

// listing gives a device's objects of one kind. A device that does not exist has none.
func listing(s side, device string, kind snapshot.Kind) ([]snapshot.Object, bool) {
	objects, listed := s.sample.Device(device).Objects[kind]
	return objects, listed || s.Device(device) == nil && s.Has(snapshot.SourceNetlink, "") && !isExcluded(s.Snapshot, device)
}

func (t *tally) compare(ownersBefore, ownersAfter *snapshot.Owners, before, after []snapshot.Object) {
	earlier := make(map[uint32]*snapshot.Object, len(before))
	for i := range before {
		earlier[before[i].Key()] = &before[i]
	}
	for i := range after {
		now := &after[i]
		group := t.groupOf(ownersAfter, now)
		if was := earlier[now.Key()]; was != nil && isSame(was, now) {
			delete(earlier, now.Key())
			t.compareOne(group, was, now)
		} else {
			turnover := t.turnoverOf(group)
			turnover.Created = append(turnover.Created, now.ID)
		}
	}
	for i := range before {
		if was := &before[i]; earlier[was.Key()] != nil {
			turnover := t.turnoverOf(t.groupOf(ownersBefore, was))
			turnover.Gone = append(turnover.Gone, was.ID)
		}
	}
}

// isSame tells an object from a later one that has its number. An object loses its PID when its creator ends.
func isSame(was, now *snapshot.Object) bool {
	return was.Error != "" || now.Error != "" ||
		was.Kernel == now.Kernel && (was.PID == now.PID || now.PID == 0) && was.PDN == now.PDN && was.CTXN == now.CTXN
}

// psnsMove reports whether the PSNs that the device gives follow its traffic.
func (t *tally) psnsMove() bool {
	return t.device.Protocol != ib.ProtocolIWARP && !driver.Named(t.device.Driver).QueryGivesFirstPSNs
}

func (t *tally) compareOne(group Group, was, now *snapshot.Object) {
	switch from, to := was.State(), now.State(); {
	case from == "" || to == "":
	case from != to:
		change := entry(&t.States, t.transitions, transition{group, from, to}, StateChange{Group: group, From: from, To: to})
		change.IDs = append(change.IDs, now.ID)
	case was.QP != nil && now.QP != nil && now.QP.State == ib.QPStateRTS && now.QP.RQPSN.OK && t.psnsMove():
		progress := entry(&t.Progress, t.progress, group, Progress{group, []uint32{}, []uint32{}})
		if was.QP.SQPSN != now.QP.SQPSN || was.QP.RQPSN != now.QP.RQPSN {
			progress.Moving = append(progress.Moving, now.ID)
		} else {
			progress.Still = append(progress.Still, now.ID)
		}
	}
}
