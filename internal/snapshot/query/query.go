// Package query reads a question about objects in the grammar of iproute2's "rdma res", and answers it from a snapshot.
package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdmascope/internal/opt"
	"rdmascope/internal/snapshot"
)

// Options is what a question takes from flags.
type Options struct {
	// Details counts -d. At 2, the driver's attributes and QPs are shown.
	Details int
	Wide    bool
	Raw     bool
	// By and Sort are lists of fields. A "-" before one sorts it downwards.
	By, Sort string
}

// View is the kind of answer.
type View uint8

// The views.
const (
	Summary View = iota
	List
	Totals
	Tree
)

// Query is a question.
type Query struct {
	Options
	View View
	// Kind is absent for a question about all kinds.
	Kind opt.Value[snapshot.Kind]
	Link Link

	filters []filter
	display []*Field
	by      []*Field
	order   []ordering
}

type ordering struct {
	// field is nil for the count of a total.
	field      *Field
	descending bool
}

// Parse reads [show] [KIND|tree|DEV] [FILTER VALUE]... [display FIELDS].
func Parse(words []string, options Options) (*Query, error) {
	q := &Query{Options: options}
	words = withoutShow(words)
	if len(words) > 0 {
		if kind, ok := snapshot.ParseKind(strings.ReplaceAll(words[0], "-", "_")); ok {
			q.View, q.Kind, words = List, opt.Of(kind), words[1:]
		} else if words[0] == "tree" {
			q.View, words = Tree, withoutShow(words[1:])
		}
	}
	if options.By != "" {
		if q.View == Tree {
			return nil, errors.New("a tree has no totals: leave out --by")
		}
		q.View = Totals
	}
	if len(words)%2 == 1 && words[0] != "display" {
		if _, err := findField(q.fields(), words[0]); err != nil && (!q.Kind.OK || len(words) == 1) {
			words = append([]string{"link"}, words...)
		}
	}
	for pair := range slices.Chunk(words, 2) {
		if err := q.parsePair(pair[0], append(pair[1:], "")[0]); err != nil {
			return nil, err
		}
	}
	if err := q.parseBy(); err != nil {
		return nil, err
	}
	if err := q.parseSort(); err != nil {
		return nil, err
	}
	return q, q.checkView()
}

func (q *Query) fields() []*Field {
	if kind, ok := q.Kind.Get(); ok {
		return layouts()[kind].fields
	}
	return acrossKinds()
}

func (q *Query) parsePair(name, value string) (err error) {
	switch name {
	case "link", "dev":
		if q.Link.Device != "" {
			return errors.New("link or dev is given twice")
		}
		q.Link, err = ParseLink(value)
		return err
	case "display":
		if q.display, err = q.parseFields(value); err != nil {
			return fmt.Errorf("display: %w", err)
		}
		return nil
	}
	field, err := findField(q.fields(), name)
	if err != nil && !q.Kind.OK {
		return fmt.Errorf("%q is neither a kind (qp, cm_id, cq, mr, pd, ctx, srq) nor a filter that all kinds have: %w", name, err)
	} else if err != nil {
		return fmt.Errorf("no such filter for %s: %w", q.Kind.V, err)
	}
	if q.View == Tree && field.Name == "pid" {
		field, _ = findField(q.fields(), "process") // the tree's top is processes, with all their threads
	}
	f, err := parseFilter(field, value)
	q.filters = append(q.filters, f)
	return err
}

func (q *Query) parseFields(list string) ([]*Field, error) {
	var fields []*Field
	for name := range strings.SplitSeq(list, ",") {
		field, err := findField(q.fields(), strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	return fields, nil
}

func (q *Query) parseBy() (err error) {
	if q.By == "" {
		return nil
	}
	fields, err := q.parseFields(q.By)
	if err != nil {
		return fmt.Errorf("--by: %w", err)
	}
	for _, field := range fields {
		q.by = append(q.by, groupingsOf(field)...)
	}
	return nil
}

func (q *Query) parseSort() error {
	if q.Sort == "" {
		return nil
	}
	fields := q.fields()
	if q.View == Totals {
		fields = append(slices.Clone(q.by), &Field{Name: "count"})
	}
	for word := range strings.SplitSeq(q.Sort, ",") {
		name, descending := strings.CutPrefix(strings.TrimSpace(word), "-")
		field, err := findField(fields, name)
		if err != nil {
			return fmt.Errorf("--sort: %w", err)
		}
		if field.Get == nil {
			field = nil
		}
		q.order = append(q.order, ordering{field, descending})
	}
	return nil
}

func (q *Query) checkView() error {
	switch {
	case q.View == Summary && (q.filters != nil || q.order != nil):
		return errors.New(`filters and --sort need a kind, tree or --by, as in "res qp pid 1234"`)
	case q.View == Tree && q.order != nil:
		return errors.New("a tree has its own order: leave out --sort")
	case q.View != List && (q.display != nil || q.Raw):
		return errors.New(`display and -r are for the list of one kind, as in "res qp display pid,lqpn"`)
	case q.Raw && !q.Kind.V.HasRaw():
		return fmt.Errorf("a %s has no raw context: -r is for qp, cq, mr and srq", q.Kind.V)
	}
	return nil
}

// Uses reports whether the answer depends on a field with one of these names.
func (q *Query) Uses(names ...string) bool {
	fields := slices.Clone(q.by)
	if q.View == List {
		fields = append(fields, q.Columns()...)
	}
	for _, f := range q.filters {
		fields = append(fields, f.field)
	}
	for _, o := range q.order {
		fields = append(fields, o.field)
	}
	return slices.ContainsFunc(fields, func(f *Field) bool { return f != nil && slices.Contains(names, f.Name) })
}

// FiltersOn reports whether a field with one of these names narrows the answer.
func (q *Query) FiltersOn(names ...string) bool {
	return slices.ContainsFunc(q.filters, func(f filter) bool { return slices.Contains(names, f.field.Name) })
}

// Kinds lists the kinds that the answer shows.
func (q *Query) Kinds() []snapshot.Kind {
	switch {
	case q.View == Summary:
		return nil
	case q.Kind.OK:
		return []snapshot.Kind{q.Kind.V}
	case q.View == Totals && q.Uses("state", "peer"):
		return []snapshot.Kind{snapshot.KindQP, snapshot.KindCMID}
	}
	return ShownKinds
}

// ShownKinds is the order in which people look for the kinds.
var ShownKinds = []snapshot.Kind{snapshot.KindQP, snapshot.KindCMID, snapshot.KindCQ, snapshot.KindMR, snapshot.KindPD, snapshot.KindContext, snapshot.KindSRQ}

// Needs lists the kinds that must be read for the answer.
func (q *Query) Needs() []snapshot.Kind {
	if q.Kind == opt.Of(snapshot.KindQP) && q.Uses("peer", "cm-idn") {
		return []snapshot.Kind{snapshot.KindQP, snapshot.KindCMID}
	}
	return q.Kinds()
}

// IDs gives the only numbers that can be in the answer, where a filter names few enough to ask for them one by one.
func (q *Query) IDs() map[snapshot.Kind][]uint32 {
	const most = 1 << 16
	for _, f := range q.filters {
		if !q.Kind.OK || f.field != q.fields()[0] {
			continue
		}
		ids := []uint32{}
		for _, s := range f.spans {
			for id := s.first; id <= min(s.last, 1<<32-1) && len(ids) <= most; id++ {
				ids = append(ids, uint32(id))
			}
		}
		if len(ids) <= most {
			return map[snapshot.Kind][]uint32{q.Kind.V: ids}
		}
	}
	return nil
}
