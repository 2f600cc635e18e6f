package collect

import (
	"time"

	"rdmascope/internal/snapshot"
)

// DoctorGap is the time between the two samples that the doctor's rules compare. It is long enough for a resend at
// rdma_cm's usual ACK timeout, and for one after an RNR NAK.
const DoctorGap = 800 * time.Millisecond

// ForDoctor is what the doctor's rules need. With less, their report says what could not be examined.
func ForDoctor() Options {
	return Options{Parts: Standard&^KernelLog | Queues, Kinds: snapshot.Kinds, Gap: DoctorGap}
}
