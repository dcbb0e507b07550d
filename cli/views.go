package cli

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/towline/towline/controlplane/api"
)

// describe prints names and values, leaving out those with no value.
func (p printer) describe(fields [][]string) error {
	var rows [][]string
	for _, field := range fields {
		if field[1] != "" {
			rows = append(rows, []string{field[0] + ":", field[1]})
		}
	}
	return new(table).write(p.Out, rows)
}

func because(reason api.Reason, message string) string {
	if reason == "" || message == "" {
		return string(reason) + message
	}
	return string(reason) + ": " + message
}

func optional[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func age(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(time.Since(t), 0))
}

func until(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(time.Until(t), 0))
}

func stamp(t time.Time) string { return t.Local().Format(time.RFC3339) }

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	if time.Until(t) >= time.Second {
		return stamp(t) + " (in " + until(t) + ")"
	}
	return stamp(t) + " (" + age(t) + " ago)"
}

// span keeps the tenths of a short time.
func span(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return duration.HumanDuration(d)
}

func unlessZero(d api.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

// capped shows a count that the control plane stops at limit.
func capped(n, limit int) string {
	if n >= limit {
		return fmt.Sprintf("%d+", limit)
	}
	return fmt.Sprint(n)
}

func took(start, end time.Time) string {
	if start.IsZero() || end.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(end.Sub(start), 0))
}
