package kubelet

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Forever is a [Script] duration that never runs out.
const Forever time.Duration = math.MaxInt64

// A Script says what a container without a process does. It is written as
// environment variables, or as pod annotations of the same names, which cover
// every container that sets no such variable:
//
//	SIM_DURATION        2s, or forever
//	SIM_EXIT_CODE       0
//	SIM_REASON          OOMKilled
//	SIM_MESSAGE         the termination message
//	SIM_TERM_EXIT_CODE  143
//	SIM_STOP_DELAY      2s, or forever
//	SIM_LOG             the log's text
//
// Any of them makes a container scripted, unless SIM_RUNTIME is "process".
type Script struct {
	// Duration is how long it runs by itself.
	Duration time.Duration
	// ExitCode, Reason and Message are how it then ends; see [Exit].
	ExitCode        int
	Reason, Message string
	// TermExitCode is its exit code after SIGTERM; nil means 143.
	TermExitCode *int
	// StopDelay is how long it takes to exit after SIGTERM.
	StopDelay time.Duration
	// Log is its whole log, there from the start.
	Log string
}

const (
	keyRuntime      = "SIM_RUNTIME"
	keyDuration     = "SIM_DURATION"
	keyExitCode     = "SIM_EXIT_CODE"
	keyReason       = "SIM_REASON"
	keyMessage      = "SIM_MESSAGE"
	keyTermExitCode = "SIM_TERM_EXIT_CODE"
	keyStopDelay    = "SIM_STOP_DELAY"
	keyLog          = "SIM_LOG"

	forever                = "forever"
	termedCode, killedCode = 143, 137
)

// Annotations returns the script for a whole pod.
func (s Script) Annotations() map[string]string {
	values := map[string]string{keyDuration: formatDuration(s.Duration), keyReason: s.Reason, keyMessage: s.Message, keyLog: s.Log}
	if s.ExitCode != 0 {
		values[keyExitCode] = strconv.Itoa(s.ExitCode)
	}
	if s.TermExitCode != nil {
		values[keyTermExitCode] = strconv.Itoa(*s.TermExitCode)
	}
	if s.StopDelay != 0 {
		values[keyStopDelay] = formatDuration(s.StopDelay)
	}
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	return values
}

// Env returns the script for one container.
func (s Script) Env() []corev1.EnvVar {
	var env []corev1.EnvVar
	values := s.Annotations()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(values[name], "$", "$$")})
	}
	return env
}

// Container returns a container that follows the script and requests nothing.
func (s Script) Container(name string) corev1.Container {
	return corev1.Container{Name: name, Image: "example.com/scripted:1", Env: s.Env()}
}

func formatDuration(d time.Duration) string {
	if d == Forever {
		return forever
	}
	return d.String()
}

func parseDuration(text string) (time.Duration, error) {
	if text == forever {
		return Forever, nil
	}
	return time.ParseDuration(text)
}

// scriptFrom reads a container's script, from the first source that has one.
func scriptFrom(sources ...map[string]string) (script Script, scripted bool, err error) {
	for _, source := range sources {
		for key, text := range source {
			var keyErr error
			switch key {
			case keyRuntime:
				if text != "process" {
					keyErr = errors.New(`can only be "process"`)
				}
			case keyDuration:
				script.Duration, keyErr = parseDuration(text)
			case keyExitCode:
				script.ExitCode, keyErr = strconv.Atoi(text)
			case keyReason:
				script.Reason = text
			case keyMessage:
				script.Message = text
			case keyTermExitCode:
				script.TermExitCode = new(int)
				*script.TermExitCode, keyErr = strconv.Atoi(text)
			case keyStopDelay:
				script.StopDelay, keyErr = parseDuration(text)
			case keyLog:
				script.Log = text
			default:
				continue
			}
			if keyErr != nil {
				return Script{}, false, fmt.Errorf("%s: %w", key, keyErr)
			}
			scripted = true
		}
		if scripted {
			return script, source[keyRuntime] == "", nil
		}
	}
	return Script{}, false, nil
}

// follow is the runtime that has no process.
func (i *instance) follow(script Script) {
	i.scripted = true
	i.openLog = fixedLog(script.Log)
	i.kill = func() { i.finish(Exit{Code: killedCode}) }
	i.terminate = func() {
		exit := Exit{Code: termedCode}
		if script.TermExitCode != nil {
			exit.Code = *script.TermExitCode
		}
		i.finishAfter(script.StopDelay, exit)
	}
	i.finishAfter(script.Duration, Exit{Code: script.ExitCode, Reason: script.Reason, Message: script.Message})
}

func (i *instance) finishAfter(delay time.Duration, exit Exit) {
	if delay == Forever {
		return
	}
	go func() {
		select {
		case <-time.After(delay):
			i.finish(exit)
		case <-i.done:
		}
	}()
}
