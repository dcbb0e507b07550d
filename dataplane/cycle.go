package dataplane

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/dataplane/kube"
	"github.com/towline/towline/dataplane/room"
	"github.com/towline/towline/dataplane/sweep"
	"github.com/towline/towline/dataplane/warm"
)

const (
	// tick is how late a deadline may be noticed. Anything that happens wakes the cycle at once.
	tick = 100 * time.Millisecond
	// heapFloor spaces out garbage collections in a small cluster, where a burst is mostly garbage.
	heapFloor = 24 << 20
)

// cycle is one leader's work. One goroutine owns all of its fields: informers and calls in flight
// hand it their news through post, and nothing that it does waits for the network.
type cycle struct {
	Config
	kube    *kube.Client
	term    *kube.Term
	metrics *metrics

	ctx   context.Context
	fail  context.CancelCauseFunc
	tasks sync.WaitGroup
	inbox chan func()

	// world holds the time of the present pass, which every decision in it shares.
	world group.World
	view
	// groups holds every attempt from its claim until its end is acknowledged.
	groups   map[int64]*held
	lanes    lanes
	shapes   *shapeCache
	scale    api.Scale
	link     link
	writer   writer
	sweeper  sweep.Sweeper
	warmth   warmth
	startups startups
	// relays holds the log requests that are being served, or were when orders last named them.
	relays map[string]*relay
}

// held is a group with what the cycle keeps about it.
type held struct {
	*group.Group
	shape *room.Shape
	// reported is the last progress sent.
	reported  api.Progress
	claimedAt time.Time
	// pinned is set while all of its members keep their planned room, and undone once it has given way to others.
	pinned, undone bool
}

func newCycle(config Config, client *kube.Client, term *kube.Term, m *metrics) *cycle {
	c := &cycle{
		Config: config, kube: client, term: term, metrics: m,
		inbox:    make(chan func(), 4096),
		view:     newView(),
		groups:   map[int64]*held{},
		lanes:    lanes{known: map[int64]*lane{}},
		shapes:   newShapeCache(config.ControlPlane),
		writer:   newWriter(client.Throttled()),
		sweeper:  sweep.Sweeper{KeepFailed: config.KeepFailed, MaxFailedPods: config.MaxFailedPods, Local: client.Local},
		startups: newStartups(),
		relays:   map[string]*relay{},
	}
	c.warmth.Pool = warm.Pool{
		Serves: config.Namespace, PriorityClass: config.PlaceholderPriorityClass, Image: config.PlaceholderImage, Extended: config.WarmGPUs,
	}
	c.world = group.World{
		PlaceTimeout: config.PlaceTimeout, StartGrace: config.StartGrace,
		NodeLostTimeout: config.NodeLostTimeout, ShareLogs: config.ShareLogs,
		NodesDown: map[string]time.Time{},
	}
	return c
}

func (c *cycle) run(ctx context.Context) error {
	c.ctx, c.fail = context.WithCancelCause(ctx)
	defer c.tasks.Wait()
	defer c.fail(nil)
	defer runtime.KeepAlive(make([]byte, heapFloor))

	var err error
	if c.world.Contact, err = c.kube.LoadContact(c.ctx, c.Namespace); err != nil {
		return err
	}
	installation, err := c.kube.Installation(c.ctx, c.Namespace)
	if err != nil {
		return err
	}
	if err := c.watch(); err != nil {
		return err
	}
	c.tasks.Go(func() { c.connect(installation) })

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		news := func() {}
		select {
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		case news = <-c.inbox:
		case <-ticker.C:
		}
		if err := c.term.Check(); err != nil {
			return err
		}
		c.world.Now = time.Now()
		news()
		for range len(c.inbox) {
			(<-c.inbox)()
		}
		if c.synced {
			c.pass()
			took := time.Since(c.world.Now)
			c.metrics.cycle.Observe(took.Seconds())
			time.Sleep(restAfter(took))
		}
	}
}

// restAfter lets news gather after a long pass, which costs much the same for one change as for a hundred.
func restAfter(pass time.Duration) time.Duration {
	if pass < 100*time.Microsecond {
		return 0
	}
	return min(20*pass, 10*time.Millisecond)
}

// post has the cycle's goroutine run news, in order of arrival.
func (c *cycle) post(news func()) {
	select {
	case c.inbox <- news:
	case <-c.ctx.Done():
	}
}

// pass reads once, decides, and then starts whatever writes follow.
func (c *cycle) pass() {
	// 1. Snapshot the cluster, with the pods that are planned but not yet seen.
	cluster := c.snapshot()
	offered := c.lanes.offered(c.world.Now)

	// 2. Give back held groups that are in each other's way.
	if c.unblock(cluster, offered) {
		cluster = c.snapshot()
	}

	// 3. Clear placeholders from planned room, and keep room warm for idle consumers.
	c.keepWarm(cluster)

	// 4. Move each group on: create, release, judge, stop.
	for _, g := range c.groups {
		c.step(g)
	}

	// 5. Report what changed, and claim what the budget allows.
	c.sync(cluster, offered)

	// 6. Remove what is left of ended attempts, yielding to starts.
	c.sweep()

	c.metrics.held.Set(float64(len(c.groups)))
	c.metrics.pendingPods.Set(float64(cluster.Pending()))
}

func (c *cycle) step(g *held) {
	for _, write := range g.Step(&c.world) {
		c.write(c.Namespace, write, func(a group.Answer) {
			g.Wrote(write, a, c.world.Now)
			if write.Kind == group.CreatePod {
				c.writer.pace(a.Err, c.kube.Throttled())
			}
			if a.Pod != nil && a.Err == nil {
				g.Learn(g.shape, a.Pod)
			}
		})
	}
}
