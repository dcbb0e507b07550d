package api

import (
	"encoding/base64"
	"math"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate returns a *Problem, or nil. The control plane checks the scaler's settings.
func (n NewCluster) Validate() error {
	var c checker
	c.dnsLabel(field.NewPath("name"), n.Name, maxDNSLabel)
	c.labels(field.NewPath("labels"), n.Labels)
	c.queues(n.Queues)
	c.secret(field.NewPath("token"), n.Token)
	return c.problem("the cluster is not valid")
}

// Validate returns a *Problem, or nil. The control plane checks the scaler's settings.
func (u ClusterUpdate) Validate() error {
	var c checker
	set := map[string]string{}
	for key, value := range u.Labels {
		if value != nil {
			set[key] = *value
		}
	}
	c.labels(field.NewPath("labels"), set)
	if u.Queues != nil {
		c.queues(*u.Queues)
	}
	return c.problem("the update is not valid")
}

// Validate returns a *Problem, or nil.
func (d Drain) Validate() error {
	var c checker
	if d.Deadline != nil && (*d.Deadline < 0 || *d.Deadline > MaxDuration) {
		c.fail(field.NewPath("deadline"), "must be from 0s to %s", MaxDuration)
	}
	return c.problem("the drain is not valid")
}

// Validate returns a *Problem, or nil.
func (q Queue) Validate() error {
	var c checker
	c.dnsLabel(field.NewPath("name"), q.Name, maxDNSLabel)
	c.labels(field.NewPath("clusterSelector"), q.ClusterSelector)
	checkOneOf(&c, field.NewPath("whenCutOff"), q.WhenCutOff, CutOffMove, CutOffHold)
	c.between(field.NewPath("weight"), q.Weight, 1, MaxWeight)
	c.between(field.NewPath("maxRunning"), q.MaxRunning, 1, math.MaxInt32)
	if q.Callback != nil {
		c.callback(field.NewPath("callback"), q.Callback)
	}
	return c.problem("the queue is not valid")
}

func (c *checker) callback(at *field.Path, callback *Callback) {
	u, err := url.Parse(callback.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || len(callback.URL) > MaxURLLength {
		c.fail(at.Child("url"), "must be an http or https URL of at most %d characters", MaxURLLength)
	}
	encoded, prefixed := strings.CutPrefix(strings.TrimSpace(callback.Secret), "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if callback.Secret != "" && (!prefixed || err != nil || len(key) < 24 || len(key) > 64) {
		c.fail(at.Child("secret"), "must be whsec_ and then 24 to 64 bytes in base64; leave it out to have one made")
	}
}

// Validate returns a *Problem, or nil.
func (s Selection) Validate() error {
	var c checker
	for i, state := range s.States {
		if state == "" {
			c.fail(field.NewPath("states").Index(i), "is empty")
		}
		checkOneOf(&c, field.NewPath("states").Index(i), state, Queued, Claimed, Running, Succeeded, Failed, Cancelled)
	}
	c.labels(field.NewPath("labels"), s.Labels)
	if !s.All && len(s.States)+len(s.Labels) == 0 && s.Queue+s.Cluster+s.Name+s.Schedule == "" {
		c.fail(field.NewPath("all"), "must be true to choose every workload; or set a filter")
	}
	return c.problem("the selection is not valid")
}

// Validate returns a *Problem, or nil.
func (t NewToken) Validate() error {
	var c checker
	c.text(field.NewPath("name"), t.Name, MaxNameLength)
	if t.Role == "" {
		c.fail(field.NewPath("role"), "is required")
	}
	checkOneOf(&c, field.NewPath("role"), t.Role, RoleAdmin, RoleSubmitter, RoleViewer, RoleAgent)
	if (t.Role == RoleSubmitter) != (len(t.Queues) > 0) {
		c.fail(field.NewPath("queues"), "is required for a submitter, and only for a submitter")
	}
	c.queues(t.Queues)
	if (t.Role == RoleAgent) != (t.Cluster != "") {
		c.fail(field.NewPath("cluster"), "is required for an agent, and only for an agent")
	}
	c.secret(field.NewPath("secret"), t.Secret)
	return c.problem("the token is not valid")
}

func (c *checker) queues(names []string) {
	at := field.NewPath("queues")
	if len(names) > MaxNamedQueues {
		c.fail(at, "has %d entries; the limit is %d", len(names), MaxNamedQueues)
		return
	}
	for i, name := range names {
		c.dnsLabel(at.Index(i), name, maxDNSLabel)
	}
}

// secret ignores space around one, which a file often adds and a header cannot carry.
func (c *checker) secret(at *field.Path, given string) {
	s := strings.TrimSpace(given)
	unsendable := strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
	if given != "" && (len(s) < MinSecretLength || len(s) > MaxSecretLength || unsendable) {
		c.fail(at, "must be %d to %d printable ASCII characters, without spaces", MinSecretLength, MaxSecretLength)
	}
}
