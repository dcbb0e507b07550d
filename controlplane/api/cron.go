package api

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // the image has no zone files

	"github.com/robfig/cron/v3"
)

// Cron gives a schedule's times.
//
// When clocks change, a schedule that names its hours goes by the wall: a time that is left out fires
// as the gap ends, and a time that comes twice fires the first time. One that fires in every hour keeps its pace.
type Cron struct {
	// fields is in UTC, which stands for the wall. It is nil for @every.
	fields *cron.SpecSchedule
	every  time.Duration
	zone   *time.Location
}

var (
	errTimeZone = errors.New("must be an IANA time zone, such as Europe/Berlin or UTC")
	// zones spares 10,000 schedules from reading the same file.
	zones sync.Map
	// Most crons take 7 for Sunday, and the parser does not.
	sunday, untilSunday = regexp.MustCompile(`(^|,)7(-7)?($|,)`), regexp.MustCompile(`(^|,)(\w+)-7($|,)`)
)

// ParseCron reads a schedule's cron and timeZone.
func ParseCron(expression, timeZone string) (c Cron, err error) {
	if c.zone, err = loadZone(timeZone); err != nil {
		return c, err
	}
	fields := strings.Fields(expression)
	switch {
	case len(fields) == 0:
		return c, errors.New("is required, as in 30 2 * * *")
	case len(expression) > MaxNameLength:
		return c, fmt.Errorf("is longer than the limit of %d characters", MaxNameLength)
	case strings.Contains(expression, "TZ="):
		return c, errors.New("must not name a time zone; set timeZone")
	case len(fields) == 2 && fields[0] == "@every":
		if c.every, err = time.ParseDuration(fields[1]); err != nil || c.every < time.Second || c.every%time.Second != 0 || c.every > MaxDuration.Std() {
			return c, fmt.Errorf("must give @every whole seconds from 1s to %s, as in @every 90s", MaxDuration)
		}
		return c, nil
	case len(fields) == 5:
		fields[4] = untilSunday.ReplaceAllString(sunday.ReplaceAllString(fields[4], "${1}0$3"), "$1$2-6,0$3")
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return c, fmt.Errorf("must be minute, hour, day, month and weekday, as in 30 2 * * *: %w", err)
	}
	c.fields = parsed.(*cron.SpecSchedule)
	c.fields.Location = time.UTC
	return c, nil
}

func loadZone(name string) (*time.Location, error) {
	if zone, known := zones.Load(name); known {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || strings.Contains(name, "//") || strings.Contains(name, "./") {
		return nil, errTimeZone
	}
	zones.Store(name, zone)
	return zone, nil
}

// Next returns the first time after t, or zero if there is none.
func (c Cron) Next(t time.Time) time.Time {
	if c.fields == nil {
		step := int64(c.every / time.Second)
		return time.Unix((t.Unix()/step+1)*step, 0).UTC()
	}
	const allHours = 1<<24 - 1
	byWall := c.fields.Hour&allHours != allHours
	// Each turn looks within one stretch of time whose offset from UTC is constant.
	for within := t; ; {
		start, end := within.In(c.zone).ZoneBounds()
		if !end.IsZero() && !end.After(within) {
			end = end.Add(24 * time.Hour) // past a zone's table of changes, ZoneBounds ends a leap year a day early
		}
		offset := c.offset(within)
		from := t
		if !start.IsZero() && start.After(t) {
			from = start.Add(-time.Second)
		}
		wall := from.Add(offset)
		if byWall && !start.IsZero() {
			// Go on from where the wall stood before the change, if that is new or has not been passed.
			if before := start.Add(c.offset(start.Add(-time.Second)) - time.Second); start.After(t) || before.After(wall) {
				wall = before
			}
		}
		match := c.fields.Next(wall.UTC())
		if match.IsZero() {
			return match
		}
		next := match.Add(-offset)
		if next.Before(start) {
			next = start
		}
		if end.IsZero() || next.Before(end) {
			return next.UTC()
		}
		within = end
	}
}

func (c Cron) offset(t time.Time) time.Duration {
	_, seconds := t.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}
