package dumpfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"rdmascope/internal/input/format"
	"rdmascope/internal/text"
)

// What decoded JSON takes in memory: an object may be the largest struct of a snapshot, a value without a key may be an
// element of a slice of structs, and any value may be a map's entry.
const objectCost, unkeyedCost, valueCost = 512, 256, 48

// A document may cost this much for each of its bytes, beyond a base. What Write writes is indented and has keys, and
// costs far less. A list of empty objects costs over 200.
const costPerByte, baseCost = 32, 16 << 20

// costOf bounds the memory that decoding JSON takes. Any value in a list may become a struct, because encoding/json
// makes the element before it looks at the value.
func costOf(data []byte) int64 {
	count := func(sep string) int64 { return int64(bytes.Count(data, []byte(sep))) }
	objects, values := count("{"), count(",")
	unkeyed := max(0, values-count(`":`))
	return int64(len(data)) + objectCost*objects + valueCost*values + unkeyedCost*unkeyed
}

// readDocument reads a JSON member, and claims the memory that decoding it will take.
func readDocument(from io.Reader, size int64, budget *format.Budget) ([]byte, error) {
	if size > maxDocument {
		return nil, fmt.Errorf("%w: a document of %s is over the limit of %s", format.ErrLimit, text.Size(uint64(size)), text.Size(maxDocument))
	}
	data := make([]byte, size) // it takes memory only as it is filled
	if _, err := io.ReadFull(chargedReader{from, budget}, data); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	budget.Release(int64(len(data)))
	cost := costOf(data)
	if limit := baseCost + costPerByte*int64(len(data)); cost > limit {
		return nil, fmt.Errorf("%w: it holds so many empty values that it would take %s of memory, over the limit of %s for its size",
			format.ErrLimit, text.Size(uint64(cost)), text.Size(uint64(limit)))
	}
	return data, budget.Take(cost)
}

// chargedReader claims memory for what is read.
type chargedReader struct {
	io.Reader
	budget *format.Budget
}

func (c chargedReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if limitErr := c.budget.Take(int64(n)); limitErr != nil {
		return 0, limitErr
	}
	return n, err
}

// unmarshal is json.Unmarshal that gives io.ErrUnexpectedEOF for a text that ends early.
func unmarshal(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && syntax.Offset >= int64(len(data)) {
		return io.ErrUnexpectedEOF
	}
	return err
}
