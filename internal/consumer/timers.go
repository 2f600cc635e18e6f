package consumer

import (
	"slices"
	"strings"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// Timers is what a library will ask for when it connects a QP, going by a process's environment.
type Timers struct {
	Consumer *Consumer
	// Name is the consumer's, followed by a transport's if that has variables of its own.
	Name string
	// Chosen is what variables set, and Default the rest.
	Chosen, Default ib.QPSettings
	// Assignments are the variables that were read, as NAME=VALUE.
	Assignments []string
	// Origins says where each setting came from. Problems are values that could not be understood.
	Origins, Problems []string
	// Overflow says what becomes of an ACK timeout that is too large for its field. It is one of Origins too.
	Overflow string
}

// Settings is what the library asks for.
func (t Timers) Settings() ib.QPSettings { return t.Chosen.Or(t.Default) }

// TimersOf gives the timers of each library that a process has loaded or has variables for.
func TimersOf(environment map[string]string, loaded []string) (all []Timers) {
	for _, c := range All() {
		if c.timers == nil {
			continue
		}
		for _, t := range c.timers(environment, loaded) {
			t.Consumer = c
			all = append(all, t)
		}
	}
	return all
}

// uses reports whether a process has a variable with a prefix, or has loaded one of some libraries.
func uses(environment map[string]string, prefix string, loaded []string, libraries ...string) bool {
	for name := range environment {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return slices.ContainsFunc(loaded, func(file string) bool {
		library, _, _ := strings.Cut(file, ".")
		return slices.Contains(libraries, library)
	})
}

// variable is a setting that a library reads from its environment.
type variable[T any] struct {
	// names are tried in order, and the first that is set counts.
	names []string
	// byDefault is the default as the variable would be written. If that is not known it is "", and whyUnknown says why.
	byDefault, whyUnknown string
	parse                 func(string) (T, bool)
}

// read gives either the value that was chosen or the default, and notes in t where it came from.
func (v variable[T]) read(t *Timers, environment map[string]string) (chosen, byDefault opt.Value[T]) {
	for _, name := range v.names {
		text := strings.TrimSpace(environment[name])
		if text == "" {
			continue
		}
		assignment := name + "=" + text
		t.Assignments = append(t.Assignments, assignment)
		t.Origins = append(t.Origins, assignment)
		if value, ok := v.parse(text); ok {
			return opt.Of(value), byDefault
		}
		t.Problems = append(t.Problems, assignment+" is not a value that the setting can take")
		return chosen, byDefault
	}
	name := v.names[len(v.names)-1]
	value, ok := v.parse(v.byDefault)
	if !ok {
		t.Origins = append(t.Origins, name+" is not set; "+v.whyUnknown)
		return chosen, byDefault
	}
	t.Origins = append(t.Origins, name+" is not set; its default is "+v.byDefault)
	return chosen, opt.Of(value)
}
