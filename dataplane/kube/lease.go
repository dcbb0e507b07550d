package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"
	"uuid"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/towline/towline/dataplane/group"
)

// Both Leases live in the workloads' namespace, so that one namespace has one leader.
const (
	LeaderLease  = "towline-agent"
	ContactLease = "towline-contact"
)

// A standby takes over 10 to 13 s after the leader dies.
const (
	leaseDuration = 10 * time.Second
	renewDeadline = 7 * time.Second
	retryPeriod   = time.Second
)

// ErrDeposed says that another replica may be leading by now.
var ErrDeposed = errors.New("this replica no longer holds the Lease")

// Term is one stretch of leadership.
type Term struct {
	resourcelock.Interface
	identity string
	renewed  atomic.Pointer[time.Time]
}

// Check returns ErrDeposed if the Lease may have run out. The term's context says so too, but a process
// that was paused has several seconds in which to do harm before it does.
func (t *Term) Check() error {
	if at := t.renewed.Load(); at == nil || time.Since(*at) >= leaseDuration {
		return ErrDeposed
	}
	return nil
}

func (t *Term) Create(ctx context.Context, r resourcelock.LeaderElectionRecord) error {
	return t.note(r, t.Interface.Create(ctx, r))
}

func (t *Term) Update(ctx context.Context, r resourcelock.LeaderElectionRecord) error {
	return t.note(r, t.Interface.Update(ctx, r))
}

func (t *Term) note(r resourcelock.LeaderElectionRecord, err error) error {
	if err == nil && r.HolderIdentity == t.identity {
		t.renewed.Store(&r.RenewTime.Time)
	}
	return err
}

// Lead waits for the namespace's Lease, runs lead while it holds it, and then gives it up.
// It calls seen whenever it learns who leads.
func (c *Client) Lead(ctx context.Context, namespace string, seen func(), lead func(context.Context, *Term) error) error {
	host, _ := os.Hostname()
	term := &Term{identity: host + "_" + uuid.New().String()}
	term.Interface = &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: LeaderLease},
		Client:     c.leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: term.identity},
	}
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: term, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { elected <- ctx },
			OnStoppedLeading: func() {},
			OnNewLeader:      func(string) { seen() },
		},
	})
	if err != nil {
		return err
	}
	// The election outlasts ctx, so that the Lease is released only after the last write.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() { defer close(resigned); elector.Run(election) }()
	defer func() { resign(); <-resigned }()

	select {
	case <-ctx.Done():
		return ctx.Err()
	case leading := <-elected:
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(leading, func() { cancel(ErrDeposed) })()
		return lead(ctx, term)
	}
}

// Installation returns a name that all replicas of one agent share, and no other agent does.
func (c *Client) Installation(ctx context.Context, namespace string) (string, error) {
	lease, err := c.leases.Leases(namespace).Get(ctx, LeaderLease, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(lease.UID), nil
}

// LoadContact returns what the last leader saved, or nothing if there was none.
func (c *Client) LoadContact(ctx context.Context, namespace string) (group.Contact, error) {
	lease, err := c.leases.Leases(namespace).Get(ctx, ContactLease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return group.Contact{}, nil
	}
	if err != nil {
		return group.Contact{}, fmt.Errorf("read the Lease %s: %w", ContactLease, err)
	}
	if lease.Spec.RenewTime == nil || lease.Spec.LeaseDurationSeconds == nil {
		return group.Contact{}, nil
	}
	// The clocks' error must not put it after what this leader is about to see.
	age := max(time.Since(c.Local(lease.Spec.RenewTime.Time)), 0)
	return group.Contact{
		At:             time.Now().Add(-age),
		ClusterTimeout: time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second,
	}, nil
}

// SaveContact keeps the deadline for cut-off pods across the agent's restarts.
func (c *Client) SaveContact(ctx context.Context, namespace string, contact group.Contact) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	leases := c.leases.Leases(namespace)
	spec := coordination.LeaseSpec{
		RenewTime:            new(metav1.NewMicroTime(c.remote(contact.At))),
		LeaseDurationSeconds: new(int32(max(contact.ClusterTimeout/time.Second, 1))),
	}
	lease, err := leases.Get(ctx, ContactLease, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = leases.Create(ctx, &coordination.Lease{Name: ContactLease, Spec: spec}, metav1.CreateOptions{})
	case err == nil:
		lease.Spec = spec
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}
