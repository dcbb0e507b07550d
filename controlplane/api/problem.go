package api

import (
	"errors"
	"net/http"
	"strings"
)

// Problem is an RFC 9457 error reply.
type Problem struct {
	Type   string       `json:"type,omitempty"`
	Title  string       `json:"title"`
	Status int          `json:"status"`
	Detail string       `json:"detail,omitempty"`
	Errors []FieldError `json:"errors,omitempty"`
}

// FieldError says what is wrong with one field.
type FieldError struct {
	Location string `json:"location" doc:"The field's path, as in pods[1].spec.containers[0].image."`
	Message  string `json:"message"`
}

// Types of problem that callers act on.
const (
	// ProblemStaleEpoch tells an agent that a newer leader has taken over.
	ProblemStaleEpoch = "urn:towline:stale-epoch"
)

func (p *Problem) Error() string {
	parts := []string{p.Detail}
	if p.Detail == "" {
		parts[0] = p.Title
	}
	for _, e := range p.Errors {
		parts = append(parts, e.Location+": "+e.Message)
	}
	return strings.Join(parts, "\n  ")
}

// StatusOf returns the HTTP status of a reply that err holds, or 0 if there was none.
func StatusOf(err error) int {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.Status
	}
	return 0
}

// Retryable reports whether a call that failed with err may work when repeated unchanged.
func Retryable(err error) bool {
	status := StatusOf(err)
	return status == 0 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500
}
