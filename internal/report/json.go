// Package report holds what all renderers share. The renderers of each model are its subpackages.
package report

import (
	"encoding/json"
	"io"
)

// Schema is the "schema" key of every JSON document of our own.
const Schema = 1

// WriteJSON prints one indented document.
func WriteJSON[T any](w io.Writer, document T) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(document)
}
