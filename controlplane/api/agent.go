package api

import "time"

// Protocol numbers the conversation between agent and control plane. It rises only when an
// older peer would misunderstand the newer; both sides ignore fields that they do not know.
const Protocol = 1

// Hello opens a session. Each new leader sends one.
type Hello struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
	// Installation is the same for all replicas of one agent. It exposes a token that is in use
	// in two places, whose agents would otherwise take each other's work for lost.
	Installation string `json:"installation"`
	SharesLogs   bool   `json:"sharesLogs,omitempty"`
}

// Session answers a Hello. Its epoch makes every earlier one stale.
type Session struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
	Cluster  string `json:"cluster"`
	Epoch    int64  `json:"epoch"`
}

// OfferRequest is a long poll. It is answered when the offer differs from the one tagged Seen,
// when the control plane wants a sync, or after Wait.
type OfferRequest struct {
	Seen string   `json:"seen,omitempty"`
	Wait Duration `json:"wait,omitzero"`
}

// Offer lists the work that a cluster may take. It changes nothing.
type Offer struct {
	Tag string `json:"tag"`
	// Lanes are ordered by priority, then by their oldest workload.
	Lanes []Lane `json:"lanes,omitempty"`
	// Usage is what each offered queue holds in this cluster, over its weight. The lowest goes first.
	// It is left out, with every Cost, while only one queue has work waiting.
	Usage map[string]float64 `json:"usage,omitempty"`
	// SyncNow says that a sync would bring new orders.
	SyncNow bool `json:"syncNow,omitempty"`
}

// Lane is waiting work that is alike in queue, priority, selector and shape. An id never changes its meaning.
type Lane struct {
	ID       int64  `json:"id"`
	Queue    string `json:"queue"`
	Priority int32  `json:"priority,omitempty"`
	// Depth is how many may be claimed now. A large depth may be understated.
	Depth int `json:"depth,omitempty"`
	// Unplaced is how many other clusters have claimed and found no room for.
	Unplaced int `json:"unplaced,omitempty"`
	// Waited is the age of the oldest that may be claimed. It does not alter the offer's tag.
	Waited Duration `json:"waited,omitzero"`
	// Cost is what one claim adds to its queue's Usage.
	Cost float64 `json:"cost,omitempty"`
}

// MaxShapesPerRequest bounds a ShapesRequest.
const MaxShapesPerRequest = 2000

// ShapesRequest asks for the shapes of lanes, which an agent then remembers.
type ShapesRequest struct {
	Lanes []int64 `json:"lanes"`
}

// Shapes leaves out lanes that are gone, or that the cluster may not take from.
type Shapes struct {
	Lanes map[int64]EncodedShape `json:"lanes"`
}

// RenewAfter is the longest that an agent which holds so many attempts goes without a sync.
// One that holds none has nothing to lose by being late.
func RenewAfter(lease time.Duration, held int) time.Duration {
	if held == 0 {
		return lease / 2
	}
	return lease / 4
}

// Sync carries every change that an agent makes, and renews its cluster's lease.
// One is in flight at a time, and it is repeated unchanged until answered.
type Sync struct {
	Epoch int64 `json:"epoch"`
	// Seq counts from 1 in each epoch. A repeat claims nothing more, and an older one is refused.
	Seq int64 `json:"seq"`
	// Held lists every attempt that the agent knows of and is not ending in this call.
	Held     []int64        `json:"held,omitempty"`
	Claims   []ClaimRequest `json:"claims,omitempty"`
	Progress []Progress     `json:"progress,omitempty"`
	Starts   []Start        `json:"starts,omitempty"`
	Ends     []End          `json:"ends,omitempty"`
	Warnings []Warning      `json:"warnings,omitempty"`
	// Lanes replaces the cluster's last report of what it could take.
	Lanes  []LaneReport  `json:"lanes,omitempty"`
	Report ClusterReport `json:"report"`
}

// ClaimRequest asks for the oldest workloads of a lane. A lane may appear twice, first for free room.
type ClaimRequest struct {
	Lane  int64 `json:"lane"`
	Count int   `json:"count"`
	// Pending claims go beyond free room, and yield to clusters that have some.
	Pending bool `json:"pending,omitempty"`
}

// Progress says why a claimed attempt has not started. It is sent when it changes.
type Progress struct {
	Attempt int64 `json:"attempt"`
	// Unplaced attempts wait for room, and may be recalled.
	Unplaced bool   `json:"unplaced,omitempty"`
	Message  string `json:"message,omitempty"`
}

// Start asks leave to open an attempt's barrier.
type Start struct {
	Attempt int64    `json:"attempt"`
	Members []Member `json:"members,omitempty"`
}

// End reports an attempt whose containers have all stopped, or whose node is lost.
// An attempt whose start was accepted may still be returned or refused, if it ran nothing.
type End struct {
	Attempt int64 `json:"attempt"`
	Verdict
	Members []Member `json:"members,omitempty"`
}

// Verdict is how and why an attempt ends.
type Verdict struct {
	Outcome Outcome `json:"outcome"`
	Reason  Reason  `json:"reason"`
	Message string  `json:"message,omitempty"`
}

// Warning is one of Kubernetes' warnings about a member, for the workload's timeline.
type Warning struct {
	Attempt int64  `json:"attempt"`
	Member  string `json:"member"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// MaxLaneReports bounds Sync.Lanes.
const MaxLaneReports = 256

// LaneReport says what a cluster could do for an offered lane, after this call's claims.
type LaneReport struct {
	Lane int64 `json:"lane"`
	// Room is how many more it could start now. It is counted only as far as anyone could use it.
	Room int `json:"room,omitempty"`
	// Why explains a Room of zero, as in "9 pods pending".
	Why string `json:"why,omitempty"`
}

// ClusterReport is what an agent sees of its cluster. Node figures are zero where it may not read nodes.
type ClusterReport struct {
	ReadsNodes      bool  `json:"readsNodes"`
	Nodes           int   `json:"nodes"`
	MilliCPU        int64 `json:"milliCPU"`
	FreeMilliCPU    int64 `json:"freeMilliCPU"`
	MemoryBytes     int64 `json:"memoryBytes"`
	FreeMemoryBytes int64 `json:"freeMemoryBytes"`
	PendingPods     int   `json:"pendingPods"`
	MaxPendingPods  int   `json:"maxPendingPods"`
	Placeholders    int   `json:"placeholders"`
	// Supply counts the consumers that have room now: placed groups, and placed placeholders.
	Supply int `json:"supply"`
	// UnplacedFor is how long the oldest of our pods that wait for a node has waited.
	UnplacedFor Duration `json:"unplacedFor,omitzero"`
	// NodeStartups are new measurements of how long a pod waited for a node that was made for it.
	NodeStartups []Duration `json:"nodeStartups,omitempty"`
	// Notices are things that an operator should know, such as a missing PriorityClass.
	Notices []string `json:"notices,omitempty"`
}

// Orders answers a Sync. They follow from stored state alone, so a lost reply loses nothing.
type Orders struct {
	// Claims are the cluster's open attempts that the call neither held nor ended, oldest first:
	// its new claims, and those that a restarted agent must adopt.
	Claims []Claim `json:"claims,omitempty"`
	// Deferred attempts would be in Claims, if one reply could carry so many specs. The next sync brings more.
	Deferred []int64 `json:"deferred,omitempty"`
	// Started lists the call's starts that are accepted. Every other start gets a stop.
	Started []int64 `json:"started,omitempty"`
	// Stops are repeated until their attempts end.
	Stops []Stop       `json:"stops,omitempty"`
	Logs  []LogRequest `json:"logs,omitempty"`
	Scale Scale        `json:"scale"`
	// Lease is the silence after which unstarted claims go back.
	Lease Duration `json:"lease"`
	// ClusterTimeout is the silence after which running attempts that may move are retried elsewhere.
	ClusterTimeout Duration `json:"clusterTimeout"`
}

// Claim gives an attempt to a cluster.
type Claim struct {
	Attempt  int64  `json:"attempt"`
	Workload string `json:"workload"`
	Lane     int64  `json:"lane"`
	// Spec has its defaults filled in, its queue's whenCutOff among them.
	Spec        Spec      `json:"spec"`
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	// Started attempts have had their start accepted.
	Started bool `json:"started,omitempty"`
	// Age is the time since that start or, failing one, since the claim.
	Age Duration `json:"age,omitzero"`
}

// Stop tells an agent to remove an attempt's pods, and to end it with this verdict unless it has its own.
type Stop struct {
	Attempt int64 `json:"attempt"`
	Verdict
}

// Scale is the scaler's decision for a cluster.
type Scale struct {
	// Consumers bounds what the cluster holds when it claims beyond free room.
	// The idle ones are kept warm.
	Consumers int `json:"consumers"`
	// Max bounds all that the cluster holds.
	Max int `json:"max"`
	// Expected is the mix of work to keep room warm for.
	Expected []LaneShare `json:"expected,omitempty"`
}

// LaneShare is one lane's part of the expected work. A cluster's shares add up to 1.
type LaneShare struct {
	Lane  int64   `json:"lane"`
	Share float64 `json:"share"`
}

// LogRequest asks for a member's log. Each is sent until its first chunk arrives.
type LogRequest struct {
	ID        string `json:"id"`
	Attempt   int64  `json:"attempt"`
	Pod       string `json:"pod"`
	Container string `json:"container,omitempty"`
	Follow    bool   `json:"follow,omitempty"`
	TailLines *int64 `json:"tailLines,omitempty"`
}

// MaxLogChunk bounds LogChunk.Data.
const MaxLogChunk = 64 << 10

// LogChunk is a piece of a log. An empty one checks that someone still reads: if not, it gets 410.
type LogChunk struct {
	// Seq counts from 1, so that a repeated chunk is stored once.
	Seq   int64  `json:"seq"`
	Data  []byte `json:"data,omitempty"`
	Last  bool   `json:"last,omitempty"`
	Error string `json:"error,omitempty"`
}
