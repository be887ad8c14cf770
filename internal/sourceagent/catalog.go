package sourceagent

import (
	"sluice/bridge/intercept"
	"sluice/bridge/sources"
	"sluice/bridge/sources/avro"
	"sluice/bridge/sources/exec"
	"sluice/bridge/sources/http"
	"sluice/bridge/sources/netcat"
	"sluice/bridge/sources/spool"
	"sluice/bridge/sources/syslog"
	"sluice/bridge/sources/tail"
)

// sourceKinds lists every type of source, in the order of `sluice env`.
func sourceKinds() []sources.Kind {
	return []sources.Kind{tail.Kind(), spool.Kind(), exec.Kind(), syslog.Kind(), http.Kind(), netcat.Kind(), avro.Kind()}
}

func sourceTypes() (types []string) {
	for _, kind := range sourceKinds() {
		types = append(types, kind.Type)
	}
	return types
}

func interceptorTypes() (types []string) {
	for _, kind := range intercept.Kinds() {
		types = append(types, kind.Type)
	}
	return types
}
