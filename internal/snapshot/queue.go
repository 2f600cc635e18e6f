package snapshot

import (
	"rdmascope/internal/opt"
)

// RingRole is what a ring is for.
type RingRole string

// The roles.
const (
	SendRing       RingRole = "send"
	ReceiveRing    RingRole = "receive"
	CompletionRing RingRole = "completion"
	// Unused is a ring that has never held an entry, and whose role cannot be told.
	UnusedRing RingRole = "unused"
)

// Ring is one ring at one moment.
type Ring struct {
	Address uint64   `json:"address"`
	Size    uint64   `json:"size"`
	Role    RingRole `json:"role"`
	// Capacity is absent where the mapping's size does not give it away.
	Capacity opt.Value[uint32] `json:"capacity,omitzero"`
	// Outstanding counts work not yet completed, or completions not yet polled. siw frees an entry as it starts on it.
	Outstanding uint32 `json:"outstanding"`
	// Producer and Consumer are rxe's indexes.
	Producer opt.Value[uint32] `json:"producer,omitzero"`
	Consumer opt.Value[uint32] `json:"consumer,omitzero"`
}
