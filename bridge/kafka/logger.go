package kafka

import (
	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kgo"
)

// logger passes franz-go's messages on, as debug output only: they repeat at
// every retry, and components report the same trouble at a bounded rate.
type logger struct{ log zerolog.Logger }

func (l logger) Level() kgo.LogLevel {
	switch l.log.GetLevel() {
	case zerolog.TraceLevel:
		return kgo.LogLevelDebug
	case zerolog.DebugLevel:
		return kgo.LogLevelInfo
	default:
		return kgo.LogLevelNone
	}
}

func (l logger) Log(_ kgo.LogLevel, msg string, keyvals ...any) {
	l.log.Debug().Str("from", "kafka client").Fields(keyvals).Msg(msg)
}

// logOf returns the log that Options gave a client.
func logOf(client *kgo.Client) zerolog.Logger {
	if l, ok := client.OptValue(kgo.WithLogger).(logger); ok {
		return l.log
	}
	return zerolog.Nop()
}
