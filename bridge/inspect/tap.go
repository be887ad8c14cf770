package inspect

import (
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/sources"
)

// routedEvent is what a source's router has made of one event.
type routedEvent struct {
	records []*kgo.Record // one for each topic and part
	unsent  Event         // if there are none
}

// tap takes a source's events as its only interceptor. It hands each to a router with the configured
// interceptors, keeps the result, and removes the event, so that none reaches a broker.
type tap struct {
	router *sources.Router
	limit  int
	stop   func() // ends the source

	mu      sync.Mutex
	remover string // the interceptor that has removed the current event
	events  []routedEvent
	size    int64
	full    bool // an event came that was past the limits
}

// newTap puts a tap in place of the runtime's interceptors.
func newTap(rt *sources.Runtime, common *sources.Common, limit int, stop func()) *tap {
	t, routing := &tap{limit: limit, stop: stop}, *rt
	routing.Interceptors = nil
	for i, interceptor := range rt.Interceptors {
		routing.Interceptors = append(routing.Interceptors, namedInterceptor{interceptor, strings.ToLower(common.Interceptors[i]), &t.remover})
	}
	t.router, rt.Interceptors = sources.NewRouter(routing, common), []sources.Interceptor{t}
	return t
}

// Intercept implements sources.Interceptor.
func (t *tap) Intercept(r *kgo.Record) (keep bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.full = len(t.events) >= t.limit || t.size > maxHeld; t.full {
		t.stop()
		return false
	}
	event := detach(r)
	event.Partition, event.Timestamp, t.remover = 0, r.Timestamp.Truncate(time.Millisecond), "" // as Kafka keeps it
	routed := routedEvent{records: t.router.Route(nil, event, &sources.Tally{})}
	if len(routed.records) == 0 {
		routed.unsent = Event{Number: len(t.events) + 1, Record: event}
		if routed.unsent.Filtered = t.remover; t.remover == "" {
			routed.unsent.Dropped = "its key and headers leave no room for its body; make them smaller, or raise the source's MAX_EVENT_SIZE"
		}
	}
	t.events, t.size = append(t.events, routed), t.size+sizeOf(event)
	return false
}

// namedInterceptor leaves its name when it removes an event.
type namedInterceptor struct {
	sources.Interceptor
	name    string
	remover *string
}

func (n namedInterceptor) Intercept(r *kgo.Record) (keep bool) {
	if keep = n.Interceptor.Intercept(r); !keep {
		*n.remover = n.name
	}
	return keep
}
