package ib

// PSNMask keeps the 24 bits of a packet sequence number. PSNWindow is the most packets that can be unacknowledged.
const (
	PSNMask   = 1<<24 - 1
	PSNWindow = 1 << 23
)

// PSNDistance counts the packets from one sequence number up to another, which may have wrapped.
func PSNDistance(from, to uint32) uint32 { return (to - from) & PSNMask }
