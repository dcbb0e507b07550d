package queue

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/towline/towline/controlplane/api"
)

const (
	// Callbacks have a River queue of their own, so that a slow receiver delays no timer.
	callbackQueue   = "callbacks"
	callbackWorkers = 4 * callbacksPerQueue
	callbackTimeout = 15 * time.Second
	// maxCallbackBackoff bounds the wait between tries, which is otherwise the callback's age.
	maxCallbackBackoff = 15 * time.Minute
)

// callbackJob holds the whole event, since its workload may pass its retention before it is delivered.
type callbackJob struct {
	Event api.CallbackEvent `json:"event"`
}

func (callbackJob) Kind() string { return "callback" }

// InsertOpts allows for crashes and database errors. A failed delivery is snoozed, which uses no attempt.
func (callbackJob) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: callbackQueue, MaxAttempts: 1000}
}

func newCallbackSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// queueCallbacks inserts a job for each workload that tx has ended, if its queue has a callback.
func (s *Store) queueCallbacks(ctx context.Context, tx *txn, ended []fate) error {
	var wanted []int64
	for _, f := range ended {
		if f.HasCallback {
			wanted = append(wanted, f.Seq)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	var rows []workloadRow
	tx.later(`SELECT `+workloadColumns+` FROM `+workloadTables+` WHERE w.seq = ANY($1)`, wanted).Query(into(&rows))
	if err := tx.flush(ctx); err != nil {
		return err
	}
	_, err := s.timers.InsertManyTx(ctx, tx.Tx, column(rows, func(row workloadRow) river.InsertManyParams {
		w := row.workload()
		return river.InsertManyParams{Args: callbackJob{api.CallbackEvent{Type: "workload." + string(w.State), Timestamp: w.EndedAt, Data: w}}}
	}))
	return err
}

// courier delivers callbacks.
type courier struct {
	*Store
	client *http.Client

	mu sync.Mutex
	// failing holds the queues whose last try failed, and whether another is under way. Each gets
	// one try at a time, so that a dead receiver cannot take every worker.
	failing map[string]bool
	shares  map[string]*callbackShare
}

func newCourier(s *Store) *courier {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = callbackWorkers
	return &courier{Store: s, failing: map[string]bool{}, shares: map[string]*callbackShare{}, client: &http.Client{
		Transport: transport,
		Timeout:   callbackTimeout,
		// Only an administrator chooses where events go.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// deliver tries until the receiver accepts the event or the queue has no callback.
// It goes by the queue's present URL and secret, so that mending them rescues what is waiting.
func (c *courier) deliver(ctx context.Context, job *river.Job[callbackJob]) error {
	event := job.Args.Event
	queue := event.Data.Queue
	backoff := min(max(time.Since(job.CreatedAt), time.Second), maxCallbackBackoff)
	share := c.shareOf(queue)
	if !share.enter() {
		// At random, or those turned away together would come back together.
		return river.JobSnooze(backoff/4 + mathrand.N(backoff/2))
	}
	defer share.leave(time.Now())

	var to api.Callback
	err := c.users.QueryRow(ctx, `SELECT callback_url, callback_secret FROM queues WHERE name = $1 AND callback_url IS NOT NULL`, queue).
		Scan(&to.URL, &to.Secret)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	later := river.JobSnooze(backoff)
	if !c.begin(queue) {
		return later
	}
	status, err := c.post(ctx, to, event)
	accepted := status/100 == 2
	if began := c.end(queue, accepted); began {
		c.config.Logger.Warn("a queue's callbacks are failing", "queue", queue, "status", status, "error", err)
	}
	if accepted {
		c.metrics.delivered.Inc()
		c.recordCallback(ctx, event.Data.ID, "Delivered", "The callback was delivered.")
		return nil
	}
	c.metrics.undelivered.Inc()
	cause := "could not be reached" // the error may name a host that only administrators should know
	if status != 0 {
		cause = fmt.Sprintf("answered %d", status)
	}
	c.recordCallback(ctx, event.Data.ID, "NotDelivered", fmt.Sprintf("The callback's receiver %s. It is tried again.", cause))
	return later
}

func (c *courier) begin(queue string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	busy, failing := c.failing[queue]
	if failing {
		c.failing[queue] = true
	}
	return !busy
}

// end reports whether the queue has just begun to fail.
func (c *courier) end(queue string, accepted bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, failing := c.failing[queue]
	if c.failing[queue] = false; accepted {
		delete(c.failing, queue)
	}
	return !accepted && !failing
}

// post's error leaves out the URL, which may hold a secret.
func (c *courier) post(ctx context.Context, to api.Callback, event api.CallbackEvent) (status int, err error) {
	body, encodeErr := json.Marshal(event)
	signer, secretErr := webhooks.NewWebhook(to.Secret)
	request, requestErr := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err := errors.Join(encodeErr, secretErr, errors.Unwrap(requestErr)); err != nil || request == nil {
		return 0, err
	}
	// A workload ends once, so its id also names the event.
	id, now := "msg_"+event.Data.ID, time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(webhooks.HeaderWebhookID, id)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(webhooks.HeaderWebhookSignature, signature)
	reply, err := c.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return 0, failure.Err
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, 64<<10) // only so that the connection can be used again
	return reply.StatusCode, nil
}
