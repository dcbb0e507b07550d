package scaler

import (
	"cmp"
	"slices"
)

// tally is a few counts by key.
type tally []entry

type entry struct {
	Key int64   `json:"k"`
	N   float64 `json:"n"`
}

// add edits t in place: clone one that came from State first.
func (t tally) add(key int64, n float64) tally {
	if n <= 0 {
		return t
	}
	for i := range t {
		if t[i].Key == key {
			t[i].N += n
			return t
		}
	}
	return append(t, entry{key, n})
}

// addBounded is add for keys without limit. It forgets the smallest counts.
func (t tally) addBounded(key int64, n float64) tally {
	const limit = 64
	if len(t) >= limit {
		t = t.largest(limit / 2)
	}
	return t.add(key, n)
}

func (t tally) addScaled(other tally, factor float64) tally {
	for _, e := range other {
		t = t.add(e.Key, e.N*factor)
	}
	return t
}

// without returns a copy.
func (t tally) without(unwanted func(entry) bool) tally {
	return slices.DeleteFunc(slices.Clone(t), unwanted)
}

func (t tally) total() float64 {
	sum := 0.0
	for _, e := range t {
		sum += e.N
	}
	return sum
}

// largest sorts t in place and keeps its n largest counts.
func (t tally) largest(n int) tally {
	slices.SortFunc(t, func(a, b entry) int { return cmp.Or(cmp.Compare(b.N, a.N), cmp.Compare(a.Key, b.Key)) })
	return t[:min(n, len(t))]
}
