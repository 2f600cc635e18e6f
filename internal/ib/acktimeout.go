package ib

import "time"

// AckTimeout is a QP's local ACK timeout, as the exponent that goes on the wire. 0 is infinite.
type AckTimeout uint8

// MaxAckTimeout is the largest value that the field holds.
const MaxAckTimeout AckTimeout = 31

// MaxRetryCount is the largest value that the field holds.
const MaxRetryCount = 7

// Duration is 4.096 µs × 2^t. It is not finite for 0.
func (t AckTimeout) Duration() (d time.Duration, finite bool) {
	if t == 0 {
		return 0, false
	}
	return 4096 * time.Nanosecond << min(t, MaxAckTimeout), true
}

// Detection is the nominal time in which a dead peer is noticed while a send is outstanding.
func (t AckTimeout) Detection(retryCount uint8) (d time.Duration, finite bool) {
	d, finite = t.Duration()
	return d * (time.Duration(retryCount) + 1), finite
}
