package api

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	maxFieldErrors = 20
	maxDNSLabel    = 63
)

// checker gathers what is wrong with a request. Its messages never repeat a value, which may be a secret.
type checker struct {
	errors  []FieldError
	omitted int
}

func (c *checker) fail(at *field.Path, format string, args ...any) {
	if len(c.errors) == maxFieldErrors {
		c.omitted++
		return
	}
	location := "body"
	if at != nil {
		location = at.String()
	}
	c.errors = append(c.errors, FieldError{Location: location, Message: fmt.Sprintf(format, args...)})
}

// problem returns a 422 *Problem, or nil if nothing failed.
func (c *checker) problem(detail string) error {
	if len(c.errors) == 0 {
		return nil
	}
	if c.omitted > 0 {
		detail = fmt.Sprintf("%s (the first %d of %d errors)", detail, len(c.errors), len(c.errors)+c.omitted)
	}
	const status = http.StatusUnprocessableEntity
	return &Problem{Title: http.StatusText(status), Status: status, Detail: detail, Errors: c.errors}
}

// text checks a line of free text.
func (c *checker) text(at *field.Path, s string, limit int) {
	if n := utf8.RuneCountInString(s); n > limit {
		c.fail(at, "has %d characters; the limit is %d", n, limit)
	} else if strings.ContainsFunc(s, unicode.IsControl) {
		c.fail(at, "must be printable text on one line")
	}
}

func (c *checker) dnsLabel(at *field.Path, s string, limit int) {
	switch {
	case s == "":
		c.fail(at, "is required")
	case len(s) > limit:
		c.fail(at, "is longer than the limit of %d characters", limit)
	case content.IsDNS1123Label(s) != nil:
		c.fail(at, "must be lower-case letters, digits and '-', and start and end with a letter or digit")
	}
}

// unique checks that s is not among those seen, and adds it.
func (c *checker) unique(at *field.Path, s string, seen map[string]bool) {
	if seen[s] && s != "" {
		c.fail(at, "is the same as an earlier one")
	}
	seen[s] = true
}

func (c *checker) between(at *field.Path, n *int32, least, most int32) {
	if n != nil && (*n < least || *n > most) {
		c.fail(at, "must be from %d to %d", least, most)
	}
}

// checkOneOf accepts an empty value too, which asks for the default.
func checkOneOf[T ~string](c *checker, at *field.Path, value T, allowed ...T) {
	if value == "" || slices.Contains(allowed, value) {
		return
	}
	words := make([]string, len(allowed))
	for i, word := range allowed {
		words[i] = string(word)
	}
	c.fail(at, "must be one of %s", strings.Join(words, ", "))
}

// labels checks labels, or a selector over them, by Kubernetes' rules.
func (c *checker) labels(at *field.Path, labels map[string]string) {
	if len(labels) > MaxLabels {
		c.fail(at, "has %d entries; the limit is %d", len(labels), MaxLabels)
		return
	}
	for _, key := range sortedKeys(labels) {
		c.labelKey(at, key)
		if content.IsLabelValue(labels[key]) != nil {
			c.fail(keyPath(at, key), "must have a value of at most 63 letters, digits, '-', '_' and '.' that starts and ends with a letter or digit")
		}
	}
}

func (c *checker) labelKey(at *field.Path, key string) {
	if content.IsLabelKey(key) != nil {
		c.fail(keyPath(at, key), "must have a key such as team or example.com/team, with at most 63 characters after the slash")
	}
}

func (c *checker) unreserved(at *field.Path, entries map[string]string) {
	for _, key := range sortedKeys(entries) {
		if strings.HasPrefix(strings.ToLower(key), ReservedPrefix) {
			c.fail(keyPath(at, key), "is reserved: Towline sets the keys that start with %s", ReservedPrefix)
		}
	}
}

// sortedKeys makes the same request give the same errors.
func sortedKeys[K ~string, V any](m map[K]V) []K {
	keys := slices.AppendSeq(make([]K, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}
