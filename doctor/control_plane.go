package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/towline/towline/controlplane/api"
)

func (c *Command) checkControlPlane(ctx context.Context, s *Section) {
	client, err := c.Connection.Client()
	if err != nil {
		s.fail("Give --server and --token, and --ca-file only for a private authority.", "Cannot call it: %v", err)
		return
	}
	// This call proves more than /readyz does, and a proxy may pass only /v1.
	identity, err := client.WhoAmI(ctx)
	if err != nil {
		s.fail(callFix(err), "%v", err)
		return
	}
	if err := client.Ready(ctx); api.StatusOf(err) == http.StatusServiceUnavailable {
		s.fail(callFix(err), "%v", err)
		return
	}
	c.judgeIdentity(identity, s)
	if role := identity.Token.Role; role != api.RoleAdmin && role != api.RoleViewer {
		return
	}
	clusters, err := client.ListClusters(ctx)
	if err != nil {
		s.fail(callFix(err), "Cannot list the clusters: %v", err)
		return
	}
	if len(clusters) == 0 {
		s.warn("towline cluster create NAME", "No cluster is registered, so nothing can run.")
	}
	for _, cluster := range clusters {
		judgeCluster(cluster, identity.Version, s)
	}
}

func callFix(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch status := api.StatusOf(err); {
	case untrusted:
		return "Use a name that the certificate holds. If a private authority signed it, give --ca-file (in the chart, server.caConfigMap)."
	case errors.Is(err, http.ErrSchemeMismatch):
		return "This port serves plain HTTP: use the HTTPS port, or http://."
	case status == http.StatusUnauthorized:
		return "Have an administrator make another with `towline token create`. An agent reads its Secret only when it starts."
	case status >= http.StatusInternalServerError:
		return "Run `towline doctor` in the server's pod, to check its database."
	case status != 0:
		return "Set --server to the control plane's own address, with https:// if it serves that, and no path. Redirects are not followed."
	default:
		return "Check --server, that the control plane is running, and that DNS, proxies and network policies let this machine reach it."
	}
}

func (c *Command) judgeIdentity(identity api.Identity, s *Section) {
	s.ok("Reached version %s.", identity.Version)
	if inTheClear(c.Connection.Server) {
		s.warn("Serve HTTPS, with an Ingress or --tls-cert.", "Tokens and specs cross the network unencrypted.")
	}
	switch token := identity.Token; {
	case token.Role == api.RoleAgent:
		s.ok("The token is the agent's of %s.", token.Cluster)
	case c.Cluster.inAgentsPod():
		s.fail("Put the token from `towline cluster create` in the agent's Secret, and restart the agent.", "The token's role is %s, and an agent needs its own.", token.Role)
	default:
		s.ok("The token's role is %s.", token.Role)
	}
	if identity.Protocol != api.Protocol {
		fix, level := "Upgrade this program.", Warning
		if identity.Protocol < api.Protocol {
			fix = "Upgrade the control plane."
		}
		if identity.Token.Role == api.RoleAgent {
			level = Failure
		}
		s.add(level, fix, "This program (%s) speaks agent protocol %d, and the control plane speaks %d.", c.Version, api.Protocol, identity.Protocol)
	}
}

// inTheClear is true of plain HTTP that may leave the machine and the cluster.
func inTheClear(server string) bool {
	address, err := url.Parse(server)
	if err != nil || address.Scheme != "http" {
		return false
	}
	host := address.Hostname()
	if ip := net.ParseIP(host); ip != nil {
		return !ip.IsLoopback()
	}
	return strings.Contains(host, ".") && !strings.Contains(host+".", ".svc.")
}

func judgeCluster(c api.Cluster, serverVersion string, s *Section) {
	const look = "`towline doctor` in its agent's pod."
	switch c.State {
	case api.ClusterReady:
		s.ok("%s is ready.", c.Name)
	case api.ClusterNew:
		s.warn("Install its agent. If you have, run "+look, "%s has never heard from an agent.", c.Name)
		return
	case api.ClusterSilent:
		s.fail("Run "+look, "%s is silent. %s", c.Name, c.Message)
		return
	case api.ClusterSuspended:
		s.fail("Mend that. The cluster then resumes by itself, or at once with: towline cluster resume "+c.Name, "%s is suspended. %s", c.Name, c.Message)
	default:
		s.warn("If it should take work: towline cluster resume "+c.Name, "%s is %s.", c.Name, c.State)
		return
	}
	if c.AgentVersion != serverVersion {
		s.warn("Finish the upgrade: the control plane first, then the agents.", "%s has an agent of version %s.", c.Name, c.AgentVersion)
	}
	for _, notice := range c.Report.Notices {
		s.warn("If that is not meant, run "+look, "%s: %s", c.Name, notice)
	}
}
