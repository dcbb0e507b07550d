package cli

import (
	"context"
	"strings"

	"github.com/towline/towline/controlplane/api"
)

// TokenCommands is `towline token`.
type TokenCommands struct {
	Create TokenCreate `cmd:"" help:"Make a token, and print its secret."`
	List   TokenList   `cmd:"" aliases:"ls" help:"List tokens, without their secrets."`
	Revoke TokenRevoke `cmd:"" help:"Revoke a token."`
}

var tokenView = view[api.Token]{
	list:   "token list",
	header: []string{"ID", "ROLE", "QUEUES", "CLUSTER", "AGE", "NAME"},
	row: func(t api.Token) []string {
		return []string{t.ID, string(t.Role), strings.Join(t.Queues, ","), t.Cluster, age(t.CreatedAt), t.Name}
	},
}

// TokenCreate is `towline token create`.
type TokenCreate struct {
	Role    api.Role `required:"" enum:"admin,submitter,viewer,agent" placeholder:"ROLE" help:"One of admin, submitter, viewer and agent."`
	Name    string   `placeholder:"NAME" help:"Whose it is, for people."`
	Queues  []string `placeholder:"NAME" help:"For a submitter: the queues that it may use."`
	Cluster string   `placeholder:"NAME" help:"For an agent: its cluster."`
	Secret  string   `placeholder:"SECRET" help:"A secret that you already hold. Default: a new one."`
	Common
}

func (c *TokenCreate) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		created, err := ask(ctx, s, s.client.CreateToken, api.NewToken{
			Name: c.Name, Role: c.Role, Queues: c.Queues, Cluster: c.Cluster, Secret: strings.TrimSpace(c.Secret),
		})
		if err != nil {
			return err
		}
		return s.printSecret(created, created.Secret, "Made the token with id %s. Its secret cannot be shown again.", created.ID)
	})
}

// TokenList is `towline token list`.
type TokenList struct{ Common }

func (c *TokenList) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return printAll(ctx, s, tokenView, s.client.ListTokens) })
}

// TokenRevoke is `towline token revoke`.
type TokenRevoke struct {
	ID string `arg:"" help:"The token's id, from 'towline token list'."`
	Common
}

func (c *TokenRevoke) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return s.remove(ctx, "token", s.client.RevokeToken, c.ID) })
}
