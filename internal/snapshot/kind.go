package snapshot

import "fmt"

// Kind is a kind of object.
type Kind uint8

// The kinds, in the kernel's order.
const (
	KindPD Kind = iota
	KindCQ
	KindQP
	KindCMID
	KindMR
	KindContext
	KindSRQ
)

// Kinds lists them all.
var Kinds = []Kind{KindPD, KindCQ, KindQP, KindCMID, KindMR, KindContext, KindSRQ}

var kindNames = [...]string{KindPD: "pd", KindCQ: "cq", KindQP: "qp", KindCMID: "cm_id", KindMR: "mr", KindContext: "ctx", KindSRQ: "srq"}

func (k Kind) String() string { return kindNames[k] }

// HasPort reports whether objects of the kind belong to a port, once they have one, rather than to the device.
func (k Kind) HasPort() bool { return k == KindQP || k == KindCMID }

// HasRaw reports whether a driver can give a raw context for the kind.
func (k Kind) HasRaw() bool { return k == KindCQ || k == KindQP || k == KindMR || k == KindSRQ }

// ParseKind takes a name as String gives it.
func ParseKind(name string) (Kind, bool) {
	for _, kind := range Kinds {
		if kind.String() == name {
			return kind, true
		}
	}
	return 0, false
}

// MarshalText gives the name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText takes the name.
func (k *Kind) UnmarshalText(text []byte) error {
	kind, ok := ParseKind(string(text))
	if !ok {
		return fmt.Errorf("%q is not a kind of RDMA object", text)
	}
	*k = kind
	return nil
}

// Counts is the number of objects of each kind that the kernel tracks.
type Counts map[Kind]uint64
