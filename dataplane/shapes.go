package dataplane

import (
	"context"
	"slices"

	"k8s.io/utils/lru"

	"github.com/towline/towline/controlplane/api"
)

// rememberedShapes is above the most lanes that an offer holds.
const rememberedShapes = 50_000

// shapeCache fetches each lane's shape once. It is safe for concurrent use.
type shapeCache struct {
	controlPlane *api.Client
	byLane       *lru.Cache
}

func newShapeCache(controlPlane *api.Client) *shapeCache {
	return &shapeCache{controlPlane, lru.New(rememberedShapes)}
}

// get leaves out lanes that the control plane no longer offers.
func (s *shapeCache) get(ctx context.Context, lanes []int64) (map[int64]*api.Shape, error) {
	shapes := make(map[int64]*api.Shape, len(lanes))
	var missing []int64
	for _, id := range lanes {
		if shape, ok := s.byLane.Get(id); ok {
			shapes[id] = shape.(*api.Shape)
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
			shapes[id] = &shape
			s.byLane.Add(id, &shape)
		}
	}
	return shapes, nil
}
