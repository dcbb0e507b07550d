package controlplane

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func TestSubmissionsPastTheIntakeLimitWaitAndAreThenRefused(t *testing.T) {
	in := newIntake()
	var leave func()
	for range intakeBytes / api.MaxBatchBytes {
		var err error
		leave, err = in.enter(t.Context(), -1, api.MaxBatchBytes)
		require.NoError(t, err)
	}
	impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err := in.enter(impatient, 1, api.MaxSpecBytes)
	require.Equal(t, http.StatusTooManyRequests, api.StatusOf(err))
	require.ErrorContains(t, err, "64 MiB")

	leave()
	_, err = in.enter(t.Context(), 1, api.MaxSpecBytes)
	require.NoError(t, err)
}
