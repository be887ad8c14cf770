package commit

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/backoff"
)

// resendTimeout outlasts the failover of a coordinator, and the transaction's own time-out.
const resendTimeout = time.Minute

// resendCommit repeats a commit that is in doubt, until Kafka says yes or no. Only the positions tell which it was.
//
// The next session would abort the transaction, and that is not safe once a commit was asked for. A coordinator
// that loads its log acts on a commit that no replica has yet. If it is replaced after some of the markers,
// its successor finds the transaction open, and an abort would leave events and positions apart.
func (s *session) resendCommit(ctx context.Context, failure error) {
	if !isInDoubt(failure) || ctx.Err() != nil {
		return
	}
	s.producer.Runtime.Metrics.Log.Warn().Err(failure).Msg("a commit is in doubt; sending it again")
	ctx, cancel := context.WithTimeout(ctx, resendTimeout)
	defer cancel()
	s.producer.watch.busy("sending a commit again")
	for backoff.Sleep(ctx, leastBackoff) {
		if !isInDoubt(s.client.EndTransaction(ctx, kgo.TryCommit)) {
			return
		}
	}
}

// isInDoubt reports whether an error of EndTransaction leaves the outcome open. The client then sends the same commit at the next call.
func isInDoubt(err error) bool {
	if answer, ok := errors.AsType[*kerr.Error](err); ok {
		return answer.Retriable || errors.Is(answer, kerr.UnknownServerError) || errors.Is(answer, kerr.ConcurrentTransactions)
	}
	return err != nil
}
