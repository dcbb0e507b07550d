package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// pathOf turns /pods/1/name into pods[1].name.
func pathOf(pointer jsontext.Pointer) *field.Path {
	var path *field.Path
	for token := range pointer.Tokens() {
		if index, err := strconv.Atoi(token); err == nil && strconv.Itoa(index) == token {
			path = path.Index(index)
		} else {
			path = keyPath(path, token)
		}
	}
	return path
}

// keyPath is path.key for a plain word, and path["key"] for any other.
func keyPath(path *field.Path, key string) *field.Path {
	const longest = 100
	if key != "" && len(key) <= longest && strings.TrimLeft(key, wordCharacters) == "" {
		return path.Child(key)
	}
	return path.Key(fmt.Sprintf("%.*q", longest, key))
}

const wordCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

// explain says what a field should have held. The decoder's own words would quote the value.
func explain(err *json.SemanticError) string {
	if a, ok := errors.AsType[advice](err); ok {
		return string(a)
	}
	if err.GoType == nil {
		return "cannot be read"
	}
	if errors.Is(err, json.ErrUnknownName) {
		return explainUnknown(err.GoType, err.JSONPointer.LastToken())
	}
	return "must be " + describe(err.GoType)
}

func describe(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return "a quantity such as 2, 500m or 1Gi"
	case reflect.TypeFor[Duration]():
		return "a duration such as 90s, 15m or 48h"
	case reflect.TypeFor[time.Time]():
		return "a time with its zone, such as 2030-01-31T09:00:00Z"
	case reflect.TypeFor[intstr.IntOrString]():
		return "a whole number or a string"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.String:
		return "a string; put a number, true or false in quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int32, reflect.Int64:
		return fmt.Sprintf("a whole number of at most %d bits, without quotes", t.Bits())
	case reflect.Float64:
		return "a number, without quotes"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}

// explainUnknown offers the field that differs only in case or punctuation, else all of a small object's.
func explainUnknown(object reflect.Type, name string) string {
	const mostListed = 16
	if object.Kind() != reflect.Struct {
		return "is not a known field"
	}
	bare := strings.NewReplacer("_", "", "-", "", " ", "").Replace(name)
	var known []string
	for _, f := range reflect.VisibleFields(object) {
		tag, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if tag == "" || tag == "-" {
			continue
		}
		if strings.EqualFold(tag, bare) || strings.EqualFold(tag, bare+"s") {
			return "is not a known field; did you mean " + tag + "?"
		}
		known = append(known, tag)
	}
	if len(known) == 0 || len(known) > mostListed {
		return "is not a known field; check its spelling and its nesting"
	}
	return "is not a known field; the fields here are " + strings.Join(known, ", ")
}
