package dataplane

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/towline/towline/controlplane/api"
)

// shapeCache fetches each lane's shape once in a long while. It is safe for concurrent use.
type shapeCache struct {
	controlPlane *api.Client
	byLane       *cache.Expiring
}

func newShapeCache(controlPlane *api.Client) *shapeCache {
	return &shapeCache{controlPlane, cache.NewExpiring()}
}

// get leaves out lanes that the control plane no longer offers.
func (s *shapeCache) get(ctx context.Context, lanes []int64) (map[int64]api.EncodedShape, error) {
	shapes := make(map[int64]api.EncodedShape, len(lanes))
	var missing []int64
	for _, id := range lanes {
		if shape, ok := s.byLane.Get(id); ok {
			shapes[id] = shape.(api.EncodedShape)
		} else {
			missing = append(missing, id)
		}
	}
	for some := range slices.Chunk(missing, api.MaxShapesPerRequest) {
		fetched, err := s.controlPlane.Shapes(ctx, api.ShapesRequest{Lanes: some})
		if err != nil {
			return nil, err
		}
		for id, shape := range fetched.Lanes {
			shapes[id] = shape
			s.byLane.Set(id, shape, laneMemory)
		}
	}
	return shapes, nil
}
