// Package config reads sluice's settings from the environment.
//
// Settings are structs whose fields carry these tags:
//
//	env:"ROLL_SIZE"   the variable's name after its prefix; embedded structs are flattened
//	default:"128MiB"  used when the variable is unset or empty
//	desc:"..."        one or two sentences for `sluice env` and the reference
//	required:"true"   an unset or empty variable is a problem
//	oneof:"a,b"       the allowed words of a string, in any letter case
//	min:"1s"          the least number, duration or size
//	verbatim:"true"   keep spaces around the value; patterns and secrets always do
//
// A field is a string, bool, int, time.Duration or one of this package's types,
// or has a Decode method as envconfig defines it. A Secret may also be given as
// a file, in the variable that ends in _FILE. Every problem is collected, so
// that one run shows them all.
package config

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// Prefix begins every variable.
const Prefix = "SLUICE"

// Settings is a pointer to a tagged struct.
type Settings interface {
	// Validate reports what the tags cannot say, and may complete the struct.
	// A variable with a problem of its own holds its default by then, and
	// further problems with it are dropped.
	Validate(s *Scope)
}

// Reader reads settings and remembers which variables exist.
type Reader struct {
	getenv   func(key string) string
	ours     func() []string // the names of the sluice variables that are set
	known    map[string]bool
	prefixes []string // those that were read
	excused  []string // prefixes of refused components, whose variables are not reported as unknown too
	problems Problems
	warnings Problems
}

// NewReader returns a reader of the process's environment.
func NewReader() *Reader {
	return &Reader{getenv: os.Getenv, ours: func() []string { return ProcessEnvironment().ours() }, known: map[string]bool{}}
}

// NewReader returns a reader of these variables alone.
func (e Environment) NewReader() *Reader {
	return &Reader{getenv: func(key string) string { return e[key] }, ours: e.ours, known: map[string]bool{}}
}

// Read fills and validates settings from the variables under a prefix such as
// "SLUICE_SINK_LAKE", and returns their scope for later findings.
func (r *Reader) Read(prefix string, settings Settings) *Scope {
	s := r.Scope(prefix)
	r.prefixes = append(r.prefixes, prefix)
	for _, f := range fieldsOf(settings) {
		s.read(f)
	}
	settings.Validate(s)
	for _, f := range fieldsOf(settings) {
		s.warnOfLeftovers(f)
	}
	return s
}

// Scope returns the place to report on the variables under a prefix.
func (r *Reader) Scope(prefix string) *Scope { return &Scope{reader: r, prefix: prefix} }

// Component is a source, sink, group or interceptor that the environment names.
type Component struct {
	Name   string // lower case
	Type   string // lower case, one of the types asked for
	Prefix string // such as SLUICE_SINK_LAKE
}

var componentName = regexp.MustCompile(`^[A-Z0-9]+$`)

// Components finds the components of a kind, such as "SINK", sorted by name.
// One with a wrong name or without a valid type is a problem, and is left out.
func (r *Reader) Components(kind string, types []string) []Component {
	var found []Component
	start := Prefix + "_" + kind + "_"
	for _, key := range r.ours() {
		rest, ok := strings.CutPrefix(key, start)
		if !ok || r.isExcused(key) || r.isInjected(key) {
			continue
		}
		name, _, _ := strings.Cut(rest, "_")
		prefix := start + name
		if slices.ContainsFunc(found, func(c Component) bool { return c.Prefix == prefix }) {
			continue
		}
		s := r.Scope(prefix)
		typ := strings.ToLower(strings.TrimSpace(s.Value("TYPE")))
		switch {
		case !componentName.MatchString(name):
			r.problems = append(r.problems, Problem{key, "a name may hold only capital letters and digits"})
		case typ == "":
			s.Problem("TYPE", "is not set, although "+key+" is; set it to one of "+strings.Join(types, ", ")+
				" (a name may hold only letters and digits)")
		case !slices.Contains(types, typ):
			s.Problem("TYPE", notOneOf(typ, types))
		default:
			r.known[s.Key("TYPE")] = true
			found = append(found, Component{strings.ToLower(name), typ, prefix})
			continue
		}
		r.excused = append(r.excused, prefix+"_")
	}
	return found
}

// Broken reports whether Components refused the component of this kind and name.
func (r *Reader) Broken(kind, name string) bool {
	return r.isExcused(Prefix + "_" + kind + "_" + strings.ToUpper(name) + "_")
}

func (r *Reader) isExcused(key string) bool {
	return slices.ContainsFunc(r.excused, func(p string) bool { return strings.HasPrefix(key, p) })
}

// injected matches what Kubernetes sets for a service whose name begins with sluice.
var injected = regexp.MustCompile(
	`^SLUICE(_[A-Z0-9]+)*?_(SERVICE_HOST|SERVICE_PORT(_[A-Z0-9_]+)?|PORT(_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?))$`)

// isInjected reports whether Kubernetes has set a variable. A bare <service>_PORT
// could be a mistyped setting, so it counts only beside <service>_SERVICE_HOST.
func (r *Reader) isInjected(key string) bool {
	return injected.MatchString(key) || key == Prefix+"_PORT" ||
		strings.HasSuffix(key, "_PORT") && r.getenv(strings.TrimSuffix(key, "PORT")+"SERVICE_HOST") != ""
}

// Finish adds a problem for each variable that nothing read. It returns the
// warnings, and the problems as an error if there are any.
func (r *Reader) Finish() (warnings Problems, err error) {
	for _, key := range r.ours() {
		if !r.known[key] && !r.isExcused(key) && !r.isInjected(key) {
			r.problems = append(r.problems, Problem{key, "is unknown" + r.hint(key)})
		}
	}
	if len(r.problems) > 0 {
		return r.warnings, r.problems
	}
	return r.warnings, nil
}

// AnyBroken reports whether Components refused any component.
func (r *Reader) AnyBroken() bool { return len(r.excused) > 0 }
