package kubelet

import (
	"fmt"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
)

// A Puller decides how long an image pull takes and whether it fails. It is
// called from many goroutines, and must return quickly without calling the
// kubelet. Nodes cache no images: each container pulls until it succeeds, and
// under the policy Always, again each time that it retries its environment.
type Puller func(Pull) (time.Duration, error)

// A Pull is one try at fetching a container's image.
type Pull struct {
	Image     string
	Pod       *corev1.Pod // not to be changed
	Container string
	// Failures counts this container's earlier pulls that failed.
	Failures int
}

// image is the state of one container's image.
type image struct {
	present  bool
	failures int
	// A pull is under way while doneAt is set, and will end with err.
	doneAt time.Time
	err    error
	// After a failure, the error shows until backOffAt, and the back-off until retryAt.
	backOffAt, retryAt time.Time
}

// pullImage moves c's pull on, and reports whether the image is there.
func (w *worker) pullImage(c *container) bool {
	image, name := &c.image, c.spec.Image
	if image.present {
		return true
	}
	if _, err := reference.ParseNormalizedNamed(name); err != nil {
		message := fmt.Sprintf("Failed to apply default image tag %q: couldn't parse image name %q: %v", name, name, err)
		if w.hold(c, "InvalidImageName", message) {
			w.tryToWarn("InspectFailed", message)
			w.tryToWarn("Failed", "Error: InvalidImageName")
		}
		return false
	}
	if !w.reached(image.retryAt) {
		if w.reached(image.backOffAt) {
			// Kubelets before 1.32 drop the pull's error here, which is the harder case.
			w.hold(c, "ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", name))
		}
		return false
	}
	if image.doneAt.IsZero() {
		var delay time.Duration
		if image.err = nil; w.in.puller != nil {
			delay, image.err = w.in.puller(Pull{Image: name, Pod: w.pod, Container: c.spec.Name, Failures: image.failures})
		}
		image.doneAt = time.Now().Add(delay)
	}
	if !w.reached(image.doneAt) {
		return false
	}
	image.doneAt = time.Time{}
	if image.present = image.err == nil; image.present {
		return true
	}
	image.failures++
	w.hold(c, "ErrImagePull", image.err.Error())
	w.tryToWarn("Failed", fmt.Sprintf("Failed to pull image %q: %v", name, image.err))
	image.backOffAt = time.Now().Add(w.in.timing.Retry / 10)
	image.retryAt = time.Now().Add(w.in.timing.backOff(image.failures))
	w.passAt(image.backOffAt)
	return false
}
