package api

// Reason is a constant that says why a workload waits, or why an attempt ended.
type Reason string

// Why a workload waits.
const (
	ReasonWaitingForRoom    Reason = "WaitingForRoom"
	ReasonNoMatchingCluster Reason = "NoMatchingCluster"
	ReasonBackoff           Reason = "Backoff"
	ReasonWaitingForMutex   Reason = "WaitingForMutex"
	ReasonDelayed           Reason = "Delayed"
	ReasonQueuePaused       Reason = "QueuePaused"
	ReasonQueueAtLimit      Reason = "QueueAtLimit"
	ReasonPlacing           Reason = "Placing"
)

// Why a claim went back, at no cost.
const (
	ReasonRecalled      Reason = "Recalled"
	ReasonNoRoom        Reason = "NoRoom"
	ReasonQuotaExceeded Reason = "QuotaExceeded"
	ReasonPlaceTimeout  Reason = "PlaceTimeout"
	ReasonLeaseExpired  Reason = "LeaseExpired"
	ReasonDrained       Reason = "Drained"
)

// Why a cluster could not start a workload.
const (
	ReasonCreateDenied    Reason = "CreateDenied"
	ReasonImagePullFailed Reason = "ImagePullFailed"
	ReasonConfigError     Reason = "ConfigError"
	ReasonNodeRejected    Reason = "NodeRejected"
)

// The workload's own failures.
const (
	ReasonMemberFailed Reason = "MemberFailed"
	ReasonOutOfMemory  Reason = "OutOfMemory"
	ReasonTimeout      Reason = "Timeout"
	ReasonInvalidImage Reason = "InvalidImage"
	ReasonInvalidPod   Reason = "InvalidPod"
)

// Interruptions.
const (
	ReasonEvicted     Reason = "Evicted"
	ReasonPodDeleted  Reason = "PodDeleted"
	ReasonNodeLost    Reason = "NodeLost"
	ReasonResultLost  Reason = "ResultLost"
	ReasonCutOff      Reason = "CutOff"
	ReasonClusterLost Reason = "ClusterLost"
)

const (
	ReasonCompleted Reason = "Completed"
	ReasonCancelled Reason = "Cancelled"
	// ReasonStartDeadline fails a workload that has not started by its startDeadline.
	ReasonStartDeadline Reason = "StartDeadlineExceeded"
	// ReasonStale stops pods whose attempt the control plane has already closed.
	ReasonStale Reason = "Stale"
)
