package cli

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/towline/towline/controlplane/api"
)

// ClusterCommands is `towline cluster`.
type ClusterCommands struct {
	Create    ClusterCreate    `cmd:"" help:"Register a cluster, and print its agent token."`
	List      ClusterList      `cmd:"" aliases:"ls" help:"List clusters."`
	Get       ClusterGet       `cmd:"" help:"Show a cluster."`
	Decisions ClusterDecisions `cmd:"" help:"Show how the scaler has sized a cluster and why, newest first."`
	Update    ClusterUpdate    `cmd:"" help:"Change a cluster's labels, queues or scaler settings."`
	Drain     ClusterDrain     `cmd:"" help:"Stop a cluster from taking work, and let what runs there end."`
	Resume    ClusterResume    `cmd:"" help:"Let a drained, suspended or lost cluster take work again."`
	Lost      ClusterLost      `cmd:"" help:"Move all of a cluster's work now. Pods that still run there can overlap their retries."`
	Delete    ClusterDelete    `cmd:"" help:"Remove a cluster that holds no work, and its tokens."`
}

// ClusterName is the argument and flags of a command about one cluster.
type ClusterName struct {
	Name string `arg:"" predictor:"cluster" help:"The cluster's name."`
	Common
}

// ScalerFlags has the fields of api.ScalerSettings, and converts to it.
type ScalerFlags struct {
	Min           *int          `placeholder:"N" help:"Fewest consumers. At first 0."`
	Max           *int          `placeholder:"N" help:"Most workloads that the cluster holds. At first 1000."`
	TargetLatency *api.Duration `placeholder:"DURATION" help:"The wait that 95% of workloads should stay within. At first 30s."`
	Signal        *string       `enum:"latency,arrivalRate,concurrency" placeholder:"NAME" help:"What to scale on: latency, arrivalRate or concurrency. At first latency."`
	Target        *float64      `placeholder:"N" help:"One consumer's load, for arrivalRate and concurrency."`
	BurstCapacity *int          `placeholder:"N" help:"Fewest idle consumers in an active cluster. At first 0."`
	Activation    *int          `placeholder:"N" help:"The backlog to exceed before leaving zero. At first 0."`
	Cooldown      *api.Duration `placeholder:"DURATION" help:"Idle time before falling to zero. At first 5m."`
	StableWindow  *api.Duration `placeholder:"DURATION" help:"The window that demand is averaged over. At first 1m."`
	PanicWindow   *api.Duration `placeholder:"DURATION" help:"The window that catches a spike. At first 6s."`
}

// ClusterCreate is `towline cluster create`.
type ClusterCreate struct {
	Label      map[string]string `mapsep:"," placeholder:"KEY=VALUE" help:"A label for clusterSelector to match. May be repeated."`
	Queues     []string          `placeholder:"NAME" help:"The only queues that it serves. Default: all."`
	AgentToken string            `placeholder:"TOKEN" help:"An agent token that you already hold. Default: a new one."`
	Scaler     ScalerFlags       `embed:"" group:"Scaler:"`
	ClusterName
}

func (c *ClusterCreate) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		created, err := ask(ctx, s, s.client.CreateCluster, api.NewCluster{
			Name: c.Name, Labels: c.Label, Queues: c.Queues, Scaler: api.ScalerSettings(c.Scaler), Token: strings.TrimSpace(c.AgentToken),
		})
		if err != nil {
			return err
		}
		return s.printSecret(created, created.Token, "Registered %s. Give this token to its agent; it cannot be shown again.", created.Name)
	})
}

// ClusterList is `towline cluster list`.
type ClusterList struct{ Common }

func (c *ClusterList) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return printAll(ctx, s, clusterView, s.client.ListClusters) })
}

// ClusterGet is `towline cluster get`.
type ClusterGet struct{ ClusterName }

func (c *ClusterGet) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		return describeOne(ctx, s, clusterView, s.client.GetCluster, c.Name, s.describeCluster)
	})
}

// ClusterDecisions is `towline cluster decisions`.
type ClusterDecisions struct {
	Limit int `default:"20" help:"Most decisions to show, up to 1000."`
	ClusterName
}

func (c *ClusterDecisions) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		return printAll(ctx, s, decisionView, func(ctx context.Context) ([]api.ScalerDecision, error) {
			return s.client.ScalerDecisions(ctx, c.Name, c.Limit)
		})
	})
}

// ClusterUpdate is `towline cluster update`.
type ClusterUpdate struct {
	Label       map[string]string `mapsep:"," placeholder:"KEY=VALUE" help:"Set a label. May be repeated."`
	RemoveLabel []string          `placeholder:"KEY" help:"Remove a label. May be repeated."`
	Queues      []string          `xor:"queues" placeholder:"NAME" help:"The only queues that it serves."`
	AllQueues   bool              `xor:"queues" help:"Serve every queue."`
	Scaler      ScalerFlags       `embed:"" group:"Scaler:"`
	ClusterName
}

func (c *ClusterUpdate) Run(ctx context.Context, t *Terminal) error {
	update := api.ClusterUpdate{Labels: map[string]*string{}, Scaler: api.ScalerSettings(c.Scaler)}
	for key, value := range c.Label {
		update.Labels[key] = &value
	}
	for _, key := range c.RemoveLabel {
		if update.Labels[key] != nil {
			return exit(ExitUsage, "the label %s is both set and removed", key)
		}
		update.Labels[key] = nil
	}
	if len(c.Queues) > 0 || c.AllQueues {
		update.Queues = new(append([]string{}, c.Queues...))
	}
	if len(update.Labels) == 0 && update.Queues == nil && reflect.ValueOf(c.Scaler).IsZero() {
		return exit(ExitUsage, "nothing to change: see `towline cluster update --help`")
	}
	return c.run(t, func(s *session) error {
		return printOne(ctx, s, clusterView, func(ctx context.Context, name string) (api.Cluster, error) {
			return s.client.UpdateCluster(ctx, name, update)
		}, c.Name)
	})
}

// ClusterDrain is `towline cluster drain`.
type ClusterDrain struct {
	Deadline *api.Duration `placeholder:"DURATION" help:"After this long, move what still runs, at no cost in retries."`
	Wait     bool          `help:"Wait until the cluster holds nothing."`
	Timeout  time.Duration `placeholder:"DURATION" help:"With --wait, give up after this long. The drain goes on."`
	ClusterName
}

func (c *ClusterDrain) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		drain := func(ctx context.Context, name string) (api.Cluster, error) {
			return s.client.DrainCluster(ctx, name, api.Drain{Deadline: c.Deadline})
		}
		cluster, err := ask(ctx, s, drain, c.Name)
		if err == nil && c.Wait {
			cluster, err = c.await(ctx, s, cluster)
		}
		if err != nil {
			return adviseIfMissing(err, "cluster list")
		}
		return clusterView.print(s.printer, cluster)
	})
}

func (c *ClusterDrain) await(ctx context.Context, s *session, cluster api.Cluster) (_ api.Cluster, err error) {
	ctx, cancel := withLimit(ctx, c.Timeout)
	defer cancel()
	for shown := ""; cluster.State == api.ClusterDraining; {
		if held := fmt.Sprintf("%d running, %d claimed", cluster.Running, cluster.Claimed); held != shown {
			s.say("%s %s is draining: %s", time.Now().Format(time.TimeOnly), c.Name, held)
			shown = held
		}
		paused := pause(ctx, progressInterval/2)
		cluster, err = keepAsking(ctx, s, s.client.GetCluster, c.Name)
		if err = cmp.Or(paused, err); err != nil {
			return cluster, gaveUp(ctx, err, "the drain goes on, until `towline cluster resume "+c.Name+"`")
		}
	}
	if cluster.State != api.ClusterDrained {
		return cluster, fmt.Errorf("%s is %s, and did not finish draining: see `towline cluster get %[1]s`", c.Name, cluster.State)
	}
	return cluster, nil
}

// ClusterResume is `towline cluster resume`.
type ClusterResume struct{ ClusterName }

func (c *ClusterResume) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return printOne(ctx, s, clusterView, s.client.ResumeCluster, c.Name) })
}

// ClusterLost is `towline cluster lost`.
type ClusterLost struct{ ClusterName }

func (c *ClusterLost) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return printOne(ctx, s, clusterView, s.client.DeclareClusterLost, c.Name) })
}

// ClusterDelete is `towline cluster delete`.
type ClusterDelete struct{ ClusterName }

func (c *ClusterDelete) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return s.remove(ctx, "cluster", s.client.DeleteCluster, c.Name) })
}
