package room_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/dataplane/room"
)

func second(n int64) time.Time { return time.Unix(1_800_000_000+n, 0) }

func TestAStartupCountsFromAPodThatHasFoundOtherRoomSince(t *testing.T) {
	var s room.Shortage
	s.Waited(second(0), second(60))
	require.Equal(t, 300*time.Second, s.Joined(30*time.Second, second(300)))
}

func TestNodesThatFollowAnotherCloselyAreNotMeasured(t *testing.T) {
	var s room.Shortage
	require.Equal(t, 300*time.Second, s.Joined(300*time.Second, second(300)))
	require.Zero(t, s.Joined(20*time.Second, second(340)))
	s.Waited(second(320), second(340)) // it got that node, so it asks for no other
	require.Equal(t, 90*time.Second, s.Joined(90*time.Second, second(1000)))
}

func TestRefusalsThatBroughtNoNodeAreLeftOut(t *testing.T) {
	var s room.Shortage
	s.Waited(second(0), second(100))
	s.Waited(second(3000), second(3002))
	require.Equal(t, 300*time.Second, s.Joined(300*time.Second, second(3600)))
	require.Zero(t, s.Joined(0, second(7200)))
}
