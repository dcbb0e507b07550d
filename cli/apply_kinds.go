package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/towline/towline/cli/manifest"
	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/queue"
)

// kinds says how each kind is applied. Queues go first, so that no schedule fires before its queue is confined.
var kinds = map[string]struct {
	order int
	// complete fills in what the control plane would, and validates.
	complete func(*manifest.Object) error
	plan     func(context.Context, *session, manifest.Object) (change, error)
}{
	manifest.KindQueue:    {0, completeQueue, planQueue},
	manifest.KindCluster:  {1, completeCluster, planCluster},
	manifest.KindSchedule: {2, func(o *manifest.Object) error { return o.Schedule.Complete(o.Name) }, planSchedule},
}

func completeQueue(o *manifest.Object) error {
	q := &o.Queue
	q.Weight, q.WhenCutOff = cmp.Or(q.Weight, new(int32(api.DefaultWeight))), cmp.Or(q.WhenCutOff, api.CutOffMove)
	return api.Queue{Name: o.Name, QueueSettings: *q}.Validate()
}

func planQueue(ctx context.Context, s *session, o manifest.Object) (change, error) {
	present, found, err := find(ctx, s, s.client.GetQueue, o.Name)
	wanted := o.Queue
	if wanted.Callback != nil && present.Callback != nil {
		wanted.Callback = &api.Callback{URL: wanted.Callback.URL, Secret: cmp.Or(strings.TrimSpace(wanted.Callback.Secret), present.Callback.Secret)}
	}
	c := compare(o, found, present.QueueSettings, wanted)
	c.write = writeWith(s, s.client.SetQueue, api.Queue{Name: o.Name, QueueSettings: o.Queue})
	if wanted.Callback != nil && wanted.Callback.Secret == "" {
		c.advice = fmt.Sprintf("`towline queue secret %s` prints the secret that signs its callbacks.", o.Name)
	}
	return c, err
}

func newCluster(o manifest.Object) api.NewCluster {
	return api.NewCluster{Name: o.Name, Labels: o.Cluster.Labels, Queues: o.Cluster.Queues, Scaler: o.Cluster.Scaler}
}

func completeCluster(o *manifest.Object) (err error) {
	o.Cluster.Scaler, err = queue.CompleteScaler(o.Cluster.Scaler)
	return cmp.Or(newCluster(*o).Validate(), err)
}

func planCluster(ctx context.Context, s *session, o manifest.Object) (change, error) {
	present, found, err := find(ctx, s, s.client.GetCluster, o.Name)
	c := compare(o, found, manifest.ClusterSettings{Labels: present.Labels, Queues: present.Queues, Scaler: present.Scaler}, o.Cluster)
	if !found {
		// Its first token is dropped unseen, since this output often goes to a build's log.
		c.write = writeWith(s, s.client.CreateCluster, newCluster(o))
		c.advice = fmt.Sprintf("`towline token create --role agent --cluster %s` makes a token for its agent.", o.Name)
		return c, err
	}
	update := api.ClusterUpdate{Labels: map[string]*string{}, Queues: new(append([]string{}, o.Cluster.Queues...)), Scaler: o.Cluster.Scaler}
	for key := range present.Labels {
		update.Labels[key] = nil
	}
	for key, value := range o.Cluster.Labels {
		update.Labels[key] = &value
	}
	c.write = writeWith(s, func(ctx context.Context, name string) (api.Cluster, error) {
		return s.client.UpdateCluster(ctx, name, update)
	}, o.Name)
	return c, err
}

func planSchedule(ctx context.Context, s *session, o manifest.Object) (change, error) {
	present, found, err := find(ctx, s, s.client.GetSchedule, o.Name)
	wanted := o.Schedule
	present.Suspend = new(present.Suspended())
	wanted.Suspend = cmp.Or(wanted.Suspend, present.Suspend)
	c := compare(o, found, present.ScheduleSpec, wanted)
	c.write = writeWith(s, s.client.SetSchedule, api.Schedule{Name: o.Name, ScheduleSpec: o.Schedule})
	return c, err
}

func writeWith[In, Out any](s *session, call func(context.Context, In) (Out, error), in In) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := ask(ctx, s, call, in)
		return err
	}
}

func compare[T any](o manifest.Object, found bool, present, wanted T) change {
	c := change{Kind: o.Kind, Name: o.Name, Result: resultCreated, document: o.Document}
	if !found {
		return c
	}
	// One came as JSON, and validation has encoded the other.
	before, _ := json.Marshal(present)
	after, _ := json.Marshal(wanted)
	if c.Result, c.Fields = resultConfigured, differences("", before, after); len(c.Fields) == 0 {
		c.Result = resultUnchanged
	}
	return c
}

// differences lists the paths at which two JSON values differ. It looks into objects, and not into lists.
func differences(path string, a, b json.RawMessage) (paths []string) {
	if slices.Equal(a, b) {
		return nil
	}
	var before, after map[string]json.RawMessage
	if json.Unmarshal(a, &before) != nil || json.Unmarshal(b, &after) != nil {
		return []string{path}
	}
	keys := maps.Clone(before)
	maps.Copy(keys, after)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		paths = append(paths, differences(strings.TrimPrefix(path+"."+key, "."), before[key], after[key])...)
	}
	return paths
}
