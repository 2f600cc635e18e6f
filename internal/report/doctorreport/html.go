package doctorreport

import (
	_ "embed" // the page
	"html/template"
	"io"

	"rdmascope/internal/doctor"
	"rdmascope/internal/text"
)

//go:embed page.html
var page string

// WriteHTML writes one page that loads nothing and runs no script.
func WriteHTML(w io.Writer, r *doctor.Report) error {
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"text": text.Printable, "few": few, "host": describeHost, "verdict": verdict, "connection": describeConnection,
		"gap": func(g doctor.Gap) string { return describeGap(g, len(r.Hosts)) },
	}).Parse(page)
	if err != nil {
		return err
	}
	return parsed.Execute(w, r)
}
