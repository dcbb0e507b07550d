package cli

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/towline/towline/controlplane/api"
)

// QueueCommands is `towline queue`.
type QueueCommands struct {
	List   QueueList   `cmd:"" aliases:"ls" help:"List queues, with their work."`
	Get    QueueGet    `cmd:"" help:"Show a queue."`
	Set    QueueSet    `cmd:"" help:"Change a queue's weight, limit, clusters or callback. What you leave out stays."`
	Pause  QueuePause  `cmd:"" help:"Start nothing more from a queue. What runs goes on, and so do submissions."`
	Resume QueueResume `cmd:"" help:"Let a paused queue's work start again."`
	Secret QueueSecret `cmd:"" help:"Print the secret that signs a queue's callbacks."`
	Delete QueueDelete `cmd:"" help:"Remove the settings of a queue that has no unfinished work."`
}

// QueueName is the argument and flags of a command about one queue.
type QueueName struct {
	Name string `arg:"" predictor:"queue" help:"The queue's name."`
	Common
}

var queueView = view[api.Queue]{
	list:   "queue list",
	header: []string{"NAME", "STATE", "WEIGHT", "QUEUED", "CLAIMED", "RUNNING", "MAX-RUNNING", "CLUSTER-SELECTOR"},
	row: func(q api.Queue) []string {
		return []string{
			q.Name, queueState(q), optional(q.Weight), capped(q.Counts.Queued, api.MaxCountedQueued), strconv.Itoa(q.Counts.Claimed),
			strconv.Itoa(q.Counts.Running), optional(q.MaxRunning), labels.Set(q.ClusterSelector).String(),
		}
	},
}

func queueState(q api.Queue) string {
	if q.Paused {
		return "paused"
	}
	return "active"
}

func (p printer) describeQueue(q api.Queue) error {
	return p.describe([][]string{
		{"Name", q.Name},
		{"State", queueState(q)},
		{"Workloads", fmt.Sprintf("%s queued, %d claimed, %d running", capped(q.Counts.Queued, api.MaxCountedQueued), q.Counts.Claimed, q.Counts.Running)},
		{"Weight", optional(q.Weight)},
		{"Max running", cmp.Or(optional(q.MaxRunning), "no limit")},
		{"Cluster selector", labels.Set(q.ClusterSelector).String()},
		{"When cut off", string(q.WhenCutOff)},
		{"Callback", cmp.Or(q.Callback, &api.Callback{}).URL},
	})
}

// QueueList is `towline queue list`.
type QueueList struct{ Common }

func (c *QueueList) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return printAll(ctx, s, queueView, s.client.ListQueues) })
}

// QueueGet is `towline queue get`.
type QueueGet struct{ QueueName }

func (c *QueueGet) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		return describeOne(ctx, s, queueView, s.client.GetQueue, c.Name, s.describeQueue)
	})
}

// QueueSet is `towline queue set`.
type QueueSet struct {
	Changes QueueChanges `embed:""`
	QueueName
}

// QueueChanges are the flags that change a queue.
type QueueChanges struct {
	Weight     *int32 `placeholder:"N" help:"Its share when queues contend, from 1 to 1000. At first 1."`
	MaxRunning *int32 `xor:"limit" placeholder:"N" help:"Most workloads that are claimed or running at once."`
	NoLimit    bool   `xor:"limit" help:"Remove --max-running."`
	// TOWLINE_CLUSTER_SELECTOR is meant for submit, and must not move a whole queue's work.
	ClusterSelector map[string]string `xor:"selector" env:"-" mapsep:"," placeholder:"KEY=VALUE" help:"Replace the labels that a cluster must have to run its work."`
	AnyCluster      bool              `xor:"selector" help:"Remove --cluster-selector."`
	WhenCutOff      *api.CutOffMode   `enum:"move,hold" placeholder:"MODE" help:"One of move and hold, for workloads that do not choose. At first move."`
	Callback        string            `xor:"callback" placeholder:"URL" help:"Where to report each workload's end."`
	CallbackSecret  string            `xor:"secret" placeholder:"SECRET" help:"A whsec_ secret to sign callbacks with. Default: the present one, or a new one."`
	NoCallback      bool              `xor:"callback,secret" help:"Remove --callback."`
}

func (c QueueChanges) change(q *api.QueueSettings) {
	q.Weight, q.WhenCutOff = cmp.Or(c.Weight, q.Weight), *cmp.Or(c.WhenCutOff, &q.WhenCutOff)
	if c.MaxRunning != nil || c.NoLimit {
		q.MaxRunning = c.MaxRunning
	}
	if len(c.ClusterSelector) > 0 || c.AnyCluster {
		q.ClusterSelector = c.ClusterSelector
	}
	if c.NoCallback {
		q.Callback = nil
	} else if c.Callback != "" || c.CallbackSecret != "" {
		q.Callback = &api.Callback{URL: cmp.Or(c.Callback, cmp.Or(q.Callback, &api.Callback{}).URL), Secret: c.CallbackSecret}
	}
}

func (c *QueueSet) Run(ctx context.Context, t *Terminal) error {
	if len(c.Changes.ClusterSelector) == 0 {
		c.Changes.ClusterSelector = nil // kong makes an empty map
	}
	if reflect.ValueOf(c.Changes).IsZero() {
		return exit(ExitUsage, "nothing to change: see `towline queue set --help`")
	}
	return c.run(t, func(s *session) error {
		q, _, err := find(ctx, s, s.client.GetQueue, c.Name)
		if err != nil {
			return err
		}
		q.Name = c.Name
		c.Changes.change(&q.QueueSettings)
		if q, err = ask(ctx, s, s.client.SetQueue, q); err != nil {
			return err
		}
		if c.Changes.Callback != "" && c.Changes.CallbackSecret == "" {
			defer s.say("`towline queue secret %s` prints the secret that signs its callbacks.", q.Name)
		}
		return queueView.print(s.printer, q)
	})
}

// QueuePause is `towline queue pause`.
type QueuePause struct{ QueueName }

func (c *QueuePause) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		// Any name can be paused, so a mistyped one would seem to have stopped the work.
		_, known, err := find(ctx, s, s.client.GetQueue, c.Name)
		if err == nil {
			err = printOne(ctx, s, queueView, s.client.PauseQueue, c.Name)
		}
		if err == nil && !known {
			s.say("Note: %s had no settings and no work. If you meant another queue, see `towline queue list`.", c.Name)
		}
		return err
	})
}

// QueueResume is `towline queue resume`.
type QueueResume struct{ QueueName }

func (c *QueueResume) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return printOne(ctx, s, queueView, s.client.ResumeQueue, c.Name) })
}

// QueueSecret is `towline queue secret`.
type QueueSecret struct{ QueueName }

func (c *QueueSecret) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		q, err := ask(ctx, s, s.client.GetQueue, c.Name)
		if err != nil {
			return adviseIfMissing(err, queueView.list)
		}
		if q.Callback == nil {
			return fmt.Errorf("%s has no callback, or the token is not an administrator's; `towline queue set %[1]s --callback URL` sets one", c.Name)
		}
		return s.printSecret(q.Callback, q.Callback.Secret, "This signs the callbacks of %s.", c.Name)
	})
}

// QueueDelete is `towline queue delete`.
type QueueDelete struct{ QueueName }

func (c *QueueDelete) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return s.remove(ctx, "queue", s.client.DeleteQueue, c.Name) })
}
