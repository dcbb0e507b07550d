//go:build bench

package control

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/towline/towline/controlplane/api"
)

// These follow the real agent.
const (
	offerWait = 20 * time.Second
	lease     = 30 * time.Second
	// claimsPerSync keeps the starts and ends of a sync within 512 members.
	claimsPerSync = 85
)

// standIn is an agent without a cluster. It starts a workload in the sync after its claim, and ends it in the next.
type standIn struct {
	client     *api.Client
	epoch, seq int64
	// full clusters claim nothing.
	full   bool
	offers chan offer
	*tally
}

// tally is what some stand-ins have done.
type tally struct {
	claimCalls, ended atomic.Int64
	// onClaim and onEnded, if set, are called from the stand-ins' goroutines.
	onClaim func(claim api.Claim, call time.Duration)
	onEnded func(total int64)
}

// offer is an api.Offer, judged.
type offer struct {
	wanted  []api.ClaimRequest
	unfit   []api.LaneReport
	syncNow chan struct{}
}

// register adds n clusters to a region, each with a stand-in that has synced once and is not yet running.
func (p *plane) register(n int, region string) []*standIn {
	agents := make([]*standIn, n)
	for i := range agents {
		name := fmt.Sprint(region, "-", i)
		created, err := p.CreateCluster(p.ctx, api.NewCluster{Name: name, Labels: map[string]string{"region": region}})
		p.check(err)
		a := &standIn{offers: make(chan offer, 1)}
		a.client, err = api.NewClient(api.ClientConfig{Server: p.Server.URL, Token: created.Token})
		p.check(err)
		session, err := a.client.Connect(p.ctx, api.Hello{Protocol: api.Protocol, Installation: name})
		p.check(err)
		a.epoch = session.Epoch
		p.check(only(a.sync(p.ctx, api.Sync{})))
		agents[i] = a
	}
	return agents
}

// run has stand-ins work until stop is called. Their renewals are spread evenly.
func (p *plane) run(agents []*standIn, t *tally) (stop func()) {
	var tasks []func(context.Context) error
	for i, a := range agents {
		a.tally = t
		tasks = append(tasks, a.poll, func(ctx context.Context) error {
			return a.work(ctx, api.RenewAfter(lease, 0)*time.Duration(i)/time.Duration(len(agents)))
		})
	}
	return p.background(tasks...)
}

func (a *standIn) sync(ctx context.Context, sync api.Sync) (api.Orders, error) {
	a.seq++
	sync.Epoch, sync.Seq = a.epoch, a.seq
	sync.Report = api.ClusterReport{ReadsNodes: true, Nodes: 50, MilliCPU: 50 * nodeMilliCPU, MemoryBytes: 50 << 37, MaxPendingPods: 9}
	return a.client.Sync(ctx, sync)
}

// poll keeps the latest offer in a.offers.
func (a *standIn) poll(ctx context.Context) error {
	fits := map[int64]bool{}
	for seen := ""; ; {
		wire, err := a.client.Offer(ctx, api.OfferRequest{Seen: seen, Wait: api.Duration(offerWait)})
		if err == nil {
			err = a.measure(ctx, wire.Lanes, fits)
		}
		if err != nil {
			return err
		}
		seen = wire.Tag
		judged := judge(wire, fits)
		select {
		case <-a.offers:
		default:
		}
		a.offers <- judged
		if wire.SyncNow {
			select {
			case <-judged.syncNow:
			case <-ctx.Done():
			}
		}
	}
}

// measure fetches the shapes of new lanes, and notes which fit.
func (a *standIn) measure(ctx context.Context, lanes []api.Lane, fits map[int64]bool) error {
	var unknown []int64
	for _, lane := range lanes {
		if _, known := fits[lane.ID]; !known {
			unknown = append(unknown, lane.ID)
		}
	}
	for some := range slices.Chunk(unknown, api.MaxShapesPerRequest) {
		shapes, err := a.client.Shapes(ctx, api.ShapesRequest{Lanes: some})
		if err != nil {
			return err
		}
		for id, encoded := range shapes.Lanes {
			var shape api.Shape
			if err := api.Decode(encoded, &shape); err != nil {
				return err
			}
			fits[id] = !a.full && shape.Pods[0].Spec.Containers[0].Resources.Requests.Cpu().MilliValue() <= nodeMilliCPU
		}
	}
	return nil
}

func judge(wire api.Offer, fits map[int64]bool) (o offer) {
	if wire.SyncNow {
		o.syncNow = make(chan struct{})
	}
	for _, lane := range wire.Lanes {
		if fits[lane.ID] && lane.Depth > 0 {
			o.wanted = append(o.wanted, api.ClaimRequest{Lane: lane.ID, Count: lane.Depth})
		} else if !fits[lane.ID] && len(o.unfit) < api.MaxLaneReports {
			o.unfit = append(o.unfit, api.LaneReport{Lane: lane.ID, Why: "no node has room"})
		}
	}
	return o
}

// take moves one sync's claims out of the offer.
func (o *offer) take() (claims []api.ClaimRequest) {
	for room := claimsPerSync; room > 0 && len(o.wanted) > 0; {
		lane := &o.wanted[0]
		n := min(room, lane.Count)
		claims, room = append(claims, api.ClaimRequest{Lane: lane.Lane, Count: n}), room-n
		if lane.Count -= n; lane.Count == 0 {
			o.wanted = o.wanted[1:]
		}
	}
	return claims
}

// work syncs whenever there is something to claim or report, and to renew the lease.
func (a *standIn) work(ctx context.Context, firstRenewal time.Duration) error {
	var latest offer
	var claimed, started []int64
	renew := time.NewTimer(firstRenewal)
	for {
		if idle := len(claimed)+len(started)+len(latest.wanted) == 0; idle || len(a.offers) > 0 {
			select {
			case latest = <-a.offers:
				if idle && len(latest.wanted) == 0 && latest.syncNow == nil {
					continue
				}
			case <-renew.C:
			case <-ctx.Done():
				return nil
			}
		}
		sync := api.Sync{Held: claimed, Claims: latest.take(), Lanes: latest.unfit}
		for _, attempt := range claimed {
			sync.Starts = append(sync.Starts, api.Start{Attempt: attempt, Members: membersOf(attempt, false)})
		}
		for _, attempt := range started {
			sync.Ends = append(sync.Ends, api.End{Attempt: attempt, Verdict: success, Members: membersOf(attempt, true)})
		}
		began := time.Now()
		orders, err := a.sync(ctx, sync)
		if err != nil {
			return err
		}
		if len(orders.Stops) > 0 {
			return fmt.Errorf("a stand-in was told to stop: %+v", orders.Stops[0])
		}
		a.add(sync, orders, time.Since(began))
		renew.Reset(api.RenewAfter(lease, len(sync.Held)))

		claimed, started = nil, orders.Started
		for _, claim := range orders.Claims {
			claimed = append(claimed, claim.Attempt)
		}
		if len(claimed) == 0 {
			latest.wanted = nil // others were quicker
		}
		if latest.syncNow != nil {
			close(latest.syncNow)
			latest.syncNow = nil
		}
	}
}

func (t *tally) add(sync api.Sync, orders api.Orders, call time.Duration) {
	if len(sync.Claims) > 0 {
		t.claimCalls.Add(1)
	}
	for _, claim := range orders.Claims {
		if t.onClaim != nil {
			t.onClaim(claim, call)
		}
	}
	if total := t.ended.Add(int64(len(sync.Ends))); len(sync.Ends) > 0 && t.onEnded != nil {
		t.onEnded(total)
	}
}

var success = api.Verdict{Outcome: api.OutcomeSucceeded, Reason: api.ReasonCompleted, Message: "Every member succeeded."}

func membersOf(attempt int64, ended bool) []api.Member {
	all, now := make([]api.Member, len(members)), time.Now().UTC().Truncate(time.Second)
	for i, name := range members {
		all[i] = api.Member{Name: name, Pod: fmt.Sprintf("tw-%d-%s-0", attempt, name), Node: fmt.Sprint("node-pool-a-", attempt%50)}
		if ended {
			all[i].StartedAt, all[i].EndedAt, all[i].ExitCode = now, now, new(int32(0))
		}
	}
	return all
}

// drain has stand-ins end n workloads, and returns how long that took.
func (p *plane) drain(agents []*standIn, n int) time.Duration {
	done, began := make(chan time.Duration, 1), time.Now()
	defer p.run(agents, &tally{onEnded: func(total int64) {
		if total == int64(n) {
			done <- time.Since(began)
		}
	}})()
	return receive(p, done)
}
