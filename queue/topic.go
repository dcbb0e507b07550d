package queue

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/jackc/pgx/v5"
)

// notifyGap is the least time between one replica's notifications on a topic.
const notifyGap = 10 * time.Millisecond

// topic carries the hint that something has changed. Hints coalesce, and may be lost.
type topic struct {
	channel  string
	here     chan struct{}
	outbound chan struct{}
}

func newTopic(channel string) *topic {
	return &topic{channel: channel, here: make(chan struct{}, 1), outbound: make(chan struct{}, 1)}
}

// OffersChanged receives when a new Board may differ from the last. It serves one reader,
// which must also poll.
func (s *Store) OffersChanged() <-chan struct{} { return s.offers.here }

// WorkloadsEnded is like OffersChanged, for workloads that reach a final state.
func (s *Store) WorkloadsEnded() <-chan struct{} { return s.ends.here }

func (t *topic) publish() {
	nudge(t.here)
	nudge(t.outbound)
}

// announce publishes on a topic once the transaction has committed.
func (tx *txn) announce(t *topic) { tx.onCommit(t.publish) }

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// relay passes hints between replicas. NOTIFY is sent apart from the change that it tells of,
// because Postgres commits notifying transactions one at a time.
func (s *Store) relay(ctx context.Context, topics ...*topic) {
	replica := rand.Text()
	for _, t := range topics {
		s.background.Go(func() {
			for pause(ctx, notifyGap) {
				select {
				case <-ctx.Done():
				case <-t.outbound:
					s.notify(ctx, t, replica)
				}
			}
		})
	}
	s.background.Go(func() {
		for again := true; again; again = pause(ctx, time.Second) {
			s.config.Logger.Debug("stopped listening for notifications", "error", s.listen(ctx, topics, replica))
		}
	})
}

func (s *Store) notify(ctx context.Context, t *topic, replica string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := s.agents.Exec(ctx, `SELECT set_config('synchronous_commit', 'off', true), pg_notify($1, $2)`, t.channel, replica)
	if err != nil {
		s.config.Logger.Debug("could not notify other replicas", "error", err)
	}
}

func (s *Store) listen(ctx context.Context, topics []*topic, replica string) error {
	conn, err := pgx.ConnectConfig(ctx, s.agents.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	byChannel := map[string]*topic{}
	for _, t := range topics {
		if _, err := conn.Exec(ctx, "LISTEN "+t.channel); err != nil {
			return err
		}
		byChannel[t.channel] = t
		nudge(t.here)
	}
	for {
		notice, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if t := byChannel[notice.Channel]; t != nil && notice.Payload != replica {
			nudge(t.here)
		}
	}
}

// pause waits for d, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
