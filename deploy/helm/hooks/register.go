package hooks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/controlplane/api"
)

// Register is `towline hook register`.
type Register struct {
	Server     string   `required:"" placeholder:"URL" help:"The control plane."`
	CAFile     string   `name:"ca-file" placeholder:"FILE" help:"PEM certificates to trust instead of the system's."`
	AdminToken []string `required:"" help:"The administrator's token, or the two that are in use while one is replaced."`
	TokenDir   string   `required:"" placeholder:"DIR" help:"Holds each agent's token, in a file named for its cluster."`
	Clusters   []string `arg:"" sep:"none" help:"Each cluster, as the JSON of POST /v1/clusters."`
}

// The control plane may be starting, or still have replicas that know only the other token.
const (
	patience    = 2 * time.Minute
	callTimeout = 20 * time.Second
)

func (r *Register) Run(ctx context.Context, t *cli.Terminal) error {
	for _, encoded := range r.Clusters {
		var cluster api.NewCluster
		if err := api.DecodeStrict([]byte(encoded), &cluster); err != nil {
			return err
		}
		token, err := os.ReadFile(filepath.Join(r.TokenDir, cluster.Name))
		if err != nil {
			return err
		}
		if cluster.Token = strings.TrimSpace(string(token)); cluster.Token == "" {
			return fmt.Errorf("the token of %s is empty", cluster.Name)
		}
		tries := 0
		result, err := backoff.Retry(ctx, func() (string, error) {
			tries++
			result, err := r.register(ctx, r.AdminToken[tries%len(r.AdminToken)], cluster)
			if err != nil && !api.Retryable(err) && api.StatusOf(err) != http.StatusUnauthorized {
				err = backoff.Permanent(err)
			}
			return result, err
		}, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(patience))
		if err != nil {
			return fmt.Errorf("register %s: %w", cluster.Name, backoff.LastError(err))
		}
		fmt.Fprintln(t.Out, cluster.Name, result)
	}
	return nil
}

// register never gives a cluster that exists another token, or an upgrade could undo a revocation.
func (r *Register) register(ctx context.Context, adminToken string, want api.NewCluster) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	admin, adminErr := api.NewClient(api.ClientConfig{Server: r.Server, CAFile: r.CAFile, Token: adminToken})
	agent, agentErr := api.NewClient(api.ClientConfig{Server: r.Server, CAFile: r.CAFile, Token: want.Token})
	if err := errors.Join(adminErr, agentErr); err != nil {
		return "", backoff.Permanent(err)
	}

	have, err := admin.GetCluster(ctx, want.Name)
	if api.StatusOf(err) == http.StatusNotFound {
		_, err = admin.CreateCluster(ctx, want)
		return "is registered", err
	}
	if err != nil {
		return "", err
	}
	if _, err := admin.UpdateCluster(ctx, want.Name, changes(have, want)); err != nil {
		return "", err
	}
	identity, err := agent.WhoAmI(ctx)
	if api.StatusOf(err) == http.StatusUnauthorized || err == nil && identity.Token.Cluster != want.Name {
		return "is up to date, but the token in its Secret is not one of its own. To add it: towline token create --role agent --cluster " + want.Name + " --secret TOKEN", nil
	}
	return "is up to date", err
}

// changes makes labels and queues exactly those wanted. Scaler settings that are not given stay.
func changes(have api.Cluster, want api.NewCluster) api.ClusterUpdate {
	update := api.ClusterUpdate{Labels: map[string]*string{}, Queues: new(append([]string{}, want.Queues...)), Scaler: want.Scaler}
	for key := range have.Labels {
		update.Labels[key] = nil
	}
	for key, value := range want.Labels {
		update.Labels[key] = &value
	}
	return update
}
