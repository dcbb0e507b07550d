package cli

import (
	"strings"

	"github.com/towline/towline/controlplane/api"
)

// Connection holds the flags that reach a control plane, for the client commands and the agent.
type Connection struct {
	Server string `group:"Connection:" placeholder:"URL" help:"The control plane."`
	Token  string `group:"Connection:" placeholder:"TOKEN" help:"The token. Other users of a machine can see flags, so prefer the variable."`
	CAFile string `group:"Connection:" name:"ca-file" placeholder:"FILE" predictor:"file" help:"PEM certificates to trust instead of the system's."`
}

// Client checks the flags, and makes no call.
func (c Connection) Client() (*api.Client, error) {
	switch token := strings.TrimSpace(c.Token); {
	case c.Server == "":
		return nil, exit(ExitUsage, "no control plane is set: give --server URL or set TOWLINE_SERVER (`towline dev` starts one on this machine)")
	case token == "":
		return nil, exit(ExitUsage, "no token is set: set TOWLINE_TOKEN or give --token (an administrator makes one with `towline token create`)")
	case strings.ContainsFunc(token, isUnsafe):
		return nil, exit(ExitUsage, "the token has a line break or control character in it: check TOWLINE_TOKEN or --token")
	}
	client, err := api.NewClient(api.ClientConfig{Server: c.Server, Token: c.Token, CAFile: c.CAFile})
	if err != nil {
		return nil, exitError{ExitUsage, err}
	}
	return client, nil
}
