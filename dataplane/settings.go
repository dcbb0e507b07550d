package dataplane

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/towline/towline/controlplane/api"
)

// Settings are what an operator chooses. The tags make them the flags of `towline agent`.
type Settings struct {
	Namespace string `default:"towline-workloads" help:"The namespace that workloads run in."`
	Listen    string `default:":8081" placeholder:"ADDR" help:"The address of /healthz, /readyz and /metrics."`

	MaxPendingPods  int           `default:"9" help:"The most pods that may wait for room. A larger group may wait alone."`
	PlaceTimeout    time.Duration `default:"10m" help:"How long a group may wait for nodes before it goes back to the queue."`
	ReserveAfter    time.Duration `default:"1m" help:"How long smaller groups may overtake a large one before room is kept for it."`
	StartGrace      time.Duration `default:"5m" help:"How long an image pull may fail, or a Secret be missing, before the attempt ends."`
	NodeLostTimeout time.Duration `default:"5m" help:"How long a node may be silent before its pods are given up."`

	KeepFailed    time.Duration `default:"1h" help:"How long failed pods stay, for people to look at."`
	MaxFailedPods int           `default:"100" help:"The most failed pods that stay."`
	ShareLogs     bool          `help:"Let pods' logs leave the cluster, for 'towline logs' and failed members' results."`

	PlaceholderNamespace     string `placeholder:"NS" help:"The namespace of the placeholder pods that keep nodes warm. Without it there are none."`
	PlaceholderPriorityClass string `default:"towline-placeholder" help:"Their PriorityClass, which must be below zero."`
	PlaceholderImage         string `default:"registry.k8s.io/pause:3.10" help:"Their image, which should do nothing."`
	WarmGPUs                 bool   `name:"warm-gpus" help:"Keep GPUs and other extended resources warm too."`
}

// Config is all that an agent needs.
type Config struct {
	Settings
	ControlPlane *api.Client
	Kubernetes   *rest.Config
	Version      string
	Logger       *slog.Logger
}

func (s Settings) validate() error {
	if problems := validation.IsDNS1123Label(s.Namespace); problems != nil {
		return fmt.Errorf("--namespace %q is not a namespace's name: %s", s.Namespace, strings.Join(problems, "; "))
	}
	switch {
	case s.PlaceholderNamespace == s.Namespace:
		return errors.New("--placeholder-namespace must differ from --namespace, or placeholders would use up the workloads' quota")
	case s.MaxPendingPods < 1:
		return errors.New("--max-pending-pods must be at least 1")
	case min(s.PlaceTimeout, s.ReserveAfter, s.StartGrace, s.NodeLostTimeout) <= 0:
		return errors.New("--place-timeout, --reserve-after, --start-grace and --node-lost-timeout must be above zero")
	case s.KeepFailed < 0 || s.MaxFailedPods < 0:
		return errors.New("--keep-failed and --max-failed-pods must not be negative")
	}
	return nil
}
