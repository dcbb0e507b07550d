package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// WatchSilence is how long a watch may deliver nothing before it is opened anew. One can go dead
// without closing; the next resumes where it left off, or lists afresh if that is too long ago.
const WatchSilence = 20 * time.Second

// Source names the objects to watch.
type Source struct {
	Resource, Namespace string
	Labels, Fields      string
}

func (c *Client) listWatch(s Source) *cache.ListWatch {
	return cache.NewFilteredListWatchFromClient(c.Core.RESTClient(), s.Resource, s.Namespace, func(o *metav1.ListOptions) {
		o.LabelSelector, o.FieldSelector = s.Labels, s.Fields
	})
}

// Probe returns the error that listing a source would give.
func (c *Client) Probe(ctx context.Context, s Source) error {
	_, err := c.listWatch(s).ListWithContext(ctx, metav1.ListOptions{Limit: 1})
	return err
}

type object[T any] interface {
	*T
	runtime.Object
}

// Informer returns an informer, not yet running, that keeps only what trim returns, and passes each
// change to changed. Before is nil for a new object, and after for one that has gone.
func Informer[Object, Kept any, P object[Object], K object[Kept]](c *Client, s Source, trim func(P) K, changed func(before, after K)) cache.Controller {
	source := c.listWatch(s)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: P(new(Object)),
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
				// The default allows a stale list, in which a new leader would take a young pod for lost.
				if o.ResourceVersion == "0" {
					o.ResourceVersion = ""
				}
				page, err := source.ListWithContext(ctx, o)
				if err != nil {
					return nil, err
				}
				return trimPage(page, func(whole runtime.Object) runtime.Object { return trim(whole.(P)) })
			},
			WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
				return watchWhileHeard(ctx, source, o)
			},
		},
		Transform: func(object any) (any, error) {
			if whole, ok := object.(P); ok {
				return trim(whole), nil
			}
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(after any) { changed(nil, after.(K)) },
			UpdateFunc: func(before, after any) { changed(before.(K), after.(K)) },
			DeleteFunc: func(last any) {
				if unseen, ok := last.(cache.DeletedFinalStateUnknown); ok {
					last = unseen.Obj
				}
				changed(last.(K), nil)
			},
		},
	})
	return informer
}

// trimPage trims a list as it arrives. The informer would do so only once it held every page whole.
func trimPage(page runtime.Object, trim func(runtime.Object) runtime.Object) (runtime.Object, error) {
	position, err := meta.ListAccessor(page)
	if err != nil {
		return nil, err
	}
	trimmed := &internalversion.List{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}
	return trimmed, meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
		trimmed.Items = append(trimmed.Items, trim(item))
		return nil
	})
}

func watchWhileHeard(ctx context.Context, source *cache.ListWatch, o metav1.ListOptions) (watch.Interface, error) {
	ctx, cancel := context.WithCancel(ctx)
	silence := time.AfterFunc(WatchSilence, cancel)
	inner, err := source.WatchWithContext(ctx, o)
	if err != nil {
		cancel()
		return nil, err
	}
	events := make(chan watch.Event)
	outer := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer cancel()
		defer inner.Stop()
		for {
			select {
			case event, open := <-inner.ResultChan():
				if !open || ctx.Err() != nil {
					return
				}
				silence.Reset(WatchSilence)
				select {
				case events <- event:
				case <-outer.StopChan():
					return
				}
			case <-outer.StopChan():
				return
			}
		}
	}()
	return outer, nil
}
