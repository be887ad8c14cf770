// Package sourceagent is an agent without sinks: its settings, sources, interceptors and admin server.
// It is all that sluice-agent runs, so it must import nothing that sinks need. Package bridge adds those.
package sourceagent

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/bridge/flume/monitor"
	"sluice/bridge/intercept"
	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/bridge/sources"
)

// Agent is a configuration's sources, and all that they share with sinks.
type Agent struct {
	Settings Settings
	Registry *metrics.Registry
	Log      zerolog.Logger
	Kafka    *kafka.Cluster

	flume    monitor.Settings
	sources  []source
	warnings config.Problems
}

type source struct {
	config.Component
	kind         sources.Kind
	settings     sources.Settings
	interceptors []interceptor
}

type interceptor struct {
	name     string
	settings sources.InterceptorSettings
}

// Load reads a configuration that may have no sinks, without using the network. Its error is config.Problems.
func Load(env config.Environment, log zerolog.Logger) (*Agent, error) {
	r := env.NewReader()
	a := Read(r, log)
	if !a.HasSources() && !r.AnyBroken() {
		r.Scope(config.Prefix).Problem("SOURCE_<NAME>_TYPE", "no source is configured; set this")
	}
	problems, wrong := errors.AsType[config.Problems](a.Finish(r))
	if !wrong {
		return a, nil
	}
	for i, p := range problems { // nothing has read the variables of sinks, so each is reported as unknown
		if key := strings.ToUpper(p.Variable); strings.HasPrefix(key, config.Prefix+"_SINK_") || strings.HasPrefix(key, config.Prefix+"_GROUP_") {
			problems[i].Message = "sluice-agent runs only sources; use `sluice` for sinks and groups, or unset this"
		}
	}
	return nil, problems
}

// Read reads all variables but those of sinks and groups. The agent is usable once Finish has accepted them.
func Read(r *config.Reader, log zerolog.Logger) *Agent {
	a := &Agent{Kafka: &kafka.Cluster{}}
	r.Read(config.Prefix, &a.Settings)
	level, _ := zerolog.ParseLevel(a.Settings.LogLevel) // it is one of the listed words
	a.Log = log.Level(level)
	a.Registry = metrics.NewRegistry(a.Log)

	kafkaScope := r.Read(config.Prefix+"_KAFKA", a.Kafka)
	r.Read(config.Prefix+"_FLUME", &a.flume)
	a.sources = readSources(r)
	if slices.Contains(a.producedTopics(), a.Kafka.PositionsTopic) {
		kafkaScope.Problem("POSITIONS_TOPIC", "is also a source's topic; events would spoil the positions, so rename one of the two")
	}
	return a
}

// Finish ends the reading, and keeps its warnings for Run and Check. Its error is config.Problems.
func (a *Agent) Finish(r *config.Reader) (err error) {
	a.warnings, err = r.Finish()
	return err
}

// HasSources reports whether any source is configured.
func (a *Agent) HasSources() bool { return len(a.sources) > 0 }

func readSources(r *config.Reader) []source {
	known, used := map[string]interceptor{}, map[string]bool{}
	declared := r.Components("INTERCEPTOR", interceptorTypes())
	for _, c := range declared {
		settings := intercept.Kinds()[slices.Index(interceptorTypes(), c.Type)].New()
		r.Read(c.Prefix, settings)
		known[c.Name] = interceptor{c.Name, settings}
	}
	var all []source
	for _, c := range r.Components("SOURCE", sourceTypes()) {
		kind := sourceKinds()[slices.Index(sourceTypes(), c.Type)]
		src := source{Component: c, kind: kind, settings: kind.New()}
		s := r.Read(c.Prefix, src.settings)
		for _, name := range src.settings.Shared().Interceptors {
			if i, ok := known[strings.ToLower(name)]; ok {
				src.interceptors, used[i.name] = append(src.interceptors, i), true
			} else if !r.Broken("INTERCEPTOR", name) {
				s.Problem("INTERCEPTORS", fmt.Sprintf("there is no interceptor %q: SLUICE_INTERCEPTOR_%s_TYPE is not set", name, strings.ToUpper(name)))
			}
		}
		all = append(all, src)
	}
	for _, c := range declared {
		if !used[c.Name] {
			r.Scope(c.Prefix).Warn("TYPE", "no source lists this interceptor in its INTERCEPTORS, so it does nothing")
		}
	}
	return all
}

func (a *Agent) producedTopics() (topics []string) {
	for _, src := range a.sources {
		topics = append(topics, src.settings.Shared().Topics()...)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// Describe lists the variables that Read reads.
func Describe() []config.Section {
	const source, interceptor = config.Prefix + "_SOURCE_<NAME>", config.Prefix + "_INTERCEPTOR_<NAME>"
	everySource := config.NewSection("Every source", source, &sources.Common{}).WithType(source, sourceTypes())
	sections := []config.Section{
		config.NewSection("Agent", config.Prefix, &Settings{}),
		config.NewSection("Kafka", config.Prefix+"_KAFKA", &kafka.Cluster{}),
		config.NewSection("Flume's metrics", config.Prefix+"_FLUME", &monitor.Settings{}),
		everySource,
	}
	for _, kind := range sourceKinds() {
		sections = append(sections, config.NewSection("Source "+kind.Type, source, kind.New()).Without(everySource))
	}
	sections = append(sections, config.Section{Title: "Every interceptor"}.WithType(interceptor, interceptorTypes()))
	for _, kind := range intercept.Kinds() {
		sections = append(sections, config.NewSection("Interceptor "+kind.Type, interceptor, kind.New()))
	}
	return sections
}
