// Package opt holds values that may be absent, so that missing is never zero.
package opt

import "encoding/json"

// Value is a T or nothing. The zero Value is nothing, and `json:",omitzero"` leaves it out.
type Value[T any] struct {
	V  T
	OK bool
}

// Of returns a present value.
func Of[T any](v T) Value[T] { return Value[T]{V: v, OK: true} }

// If returns a value that is present when err is nil.
func If[T any](v T, err error) Value[T] {
	if err != nil {
		return Value[T]{}
	}
	return Of(v)
}

// Get returns the value and whether it is present.
func (v Value[T]) Get() (T, bool) { return v.V, v.OK }

// Or returns v if it is present, else other.
func (v Value[T]) Or(other Value[T]) Value[T] {
	if v.OK {
		return v
	}
	return other
}

// IsZero reports absence.
func (v Value[T]) IsZero() bool { return !v.OK }

// MarshalJSON writes the value, or null.
func (v Value[T]) MarshalJSON() ([]byte, error) {
	if !v.OK {
		return []byte("null"), nil
	}
	return json.Marshal(v.V)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (v *Value[T]) UnmarshalJSON(data []byte) error {
	*v = Value[T]{OK: string(data) != "null"}
	return json.Unmarshal(data, &v.V)
}
