// Package intercept holds the interceptors, which change or remove events
// between a source and its routes.
package intercept

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/sources"
)

// Kinds lists the values of SLUICE_INTERCEPTOR_<NAME>_TYPE.
func Kinds() []sources.InterceptorKind {
	return []sources.InterceptorKind{
		{Type: "timestamp", New: func() sources.InterceptorSettings { return &timestampSettings{} }},
		{Type: "host", New: func() sources.InterceptorSettings { return &hostSettings{} }},
		{Type: "static", New: func() sources.InterceptorSettings { return &staticSettings{} }},
		{Type: "remove_header", New: func() sources.InterceptorSettings { return &removeSettings{} }},
		{Type: "regex_filter", New: func() sources.InterceptorSettings { return &filterSettings{} }},
		{Type: "regex_extractor", New: func() sources.InterceptorSettings { return &extractorSettings{} }},
		{Type: "search_replace", New: func() sources.InterceptorSettings { return &replaceSettings{} }},
		{Type: "mask", New: func() sources.InterceptorSettings { return &maskSettings{} }},
		{Type: "uuid", New: func() sources.InterceptorSettings { return &uuidSettings{} }},
	}
}

// edit is an interceptor that keeps every event.
type edit func(r *kgo.Record)

func (e edit) Intercept(r *kgo.Record) bool {
	e(r)
	return true
}

// find returns the place of a header, or -1.
func find(r *kgo.Record, name string) int {
	return slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == name })
}

// valueOf returns a header's value, and whether the event has that header.
func valueOf(r *kgo.Record, name string) (value []byte, found bool) {
	if i := find(r, name); i >= 0 {
		return r.Headers[i].Value, true
	}
	return nil, false
}

// set gives the event a header, in place of one of that name.
func set(r *kgo.Record, name string, value []byte) {
	if i := find(r, name); i >= 0 {
		r.Headers[i].Value = value
		return
	}
	r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: value})
}

// setter sets a header to what value returns, unless that is nil or the
// header is there and to be preserved.
func setter(name string, preserve bool, value func(r *kgo.Record) []byte) edit {
	return func(r *kgo.Record) {
		if preserve && find(r, name) >= 0 {
			return
		}
		if v := value(r); v != nil {
			set(r, name, v)
		}
	}
}
