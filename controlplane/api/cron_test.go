package api_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func TestCronTimes(t *testing.T) {
	for _, c := range []struct {
		name, cron, zone string
		// times holds a time to start from, and then those that follow.
		times []string
	}{
		{"a time that is left out", "30 2 * * *", "Europe/Berlin", []string{"2025-03-29 02:30 +0100", "2025-03-30 03:00 +0200", "2025-03-31 02:30 +0200"}},
		{"several that are left out", "0,30 2 * * *", "Europe/Berlin", []string{"2025-03-29 02:30 +0100", "2025-03-30 03:00 +0200", "2025-03-31 02:00 +0200"}},
		{"a time that comes twice", "30 2 * * *", "Europe/Berlin", []string{"2025-10-25 02:30 +0200", "2025-10-26 02:30 +0200", "2025-10-27 02:30 +0100"}},
		{"from between the two", "30 2 * * *", "Europe/Berlin", []string{"2025-10-26 02:10 +0100", "2025-10-27 02:30 +0100"}},
		{"hourly in spring", "30 * * * *", "Europe/Berlin", []string{"2025-03-30 01:30 +0100", "2025-03-30 03:30 +0200"}},
		{"hourly in autumn", "30 * * * *", "Europe/Berlin", []string{"2025-10-26 02:30 +0200", "2025-10-26 02:30 +0100", "2025-10-26 03:30 +0100"}},
		{"a midnight that is left out", "@daily", "America/Santiago", []string{"2025-09-06 00:00 -0400", "2025-09-07 01:00 -0300", "2025-09-08 00:00 -0300"}},
		{"half an hour's change", "15 2 * * *", "Australia/Lord_Howe", []string{"2025-10-04 02:15 +1030", "2025-10-05 02:30 +1100", "2025-10-06 02:15 +1100"}},
		{"across several changes", "0 0 29 2 *", "America/New_York", []string{"2025-01-01 00:00 -0500", "2028-02-29 00:00 -0500"}},
		{"past the zone's table", "@yearly", "Europe/Berlin", []string{"2040-06-01 00:00 +0200", "2041-01-01 00:00 +0100"}},
		{"7 is Sunday", "0 9 * * 6-7", "UTC", []string{"2025-01-01 00:00 +0000", "2025-01-04 09:00 +0000", "2025-01-05 09:00 +0000", "2025-01-11 09:00 +0000"}},
		{"@every keeps to a grid", "@every 10m", "UTC", []string{"2025-01-01 00:03 +0000", "2025-01-01 00:10 +0000", "2025-01-01 00:20 +0000"}},
	} {
		cron, err := api.ParseCron(c.cron, c.zone)
		require.NoError(t, err, c.name)
		var last time.Time
		for i, text := range c.times {
			at, err := time.Parse("2006-01-02 15:04 -0700", text)
			require.NoError(t, err)
			if i > 0 {
				assert.Equal(t, at.UTC(), cron.Next(last), c.name)
			}
			last = at
		}
	}
}

func TestABadScheduleNamesItsField(t *testing.T) {
	for want, s := range map[string]api.ScheduleSpec{
		"cron: is required":              {},
		"cron: must be minute":           {Cron: "61 * * * *"},
		"cron: names a day that never":   {Cron: "0 0 30 2 *"},
		"cron: must not name a time":     {Cron: "CRON_TZ=UTC 0 0 * * *"},
		"cron: must give @every":         {Cron: "@every 0s"},
		"timeZone: must be an IANA":      {Cron: "@daily", TimeZone: "Local"},
		"jitter: must be from":           {Cron: "@daily", Jitter: api.MaxJitter + 1},
		"catchUp: can be all only":       {Cron: "@daily", CatchUp: api.CatchUpAll},
		"workload.idempotencyKey: must ": {Cron: "@daily", Workload: api.Spec{IdempotencyKey: "once"}},
	} {
		assert.ErrorContains(t, s.Complete("sync"), want)
	}
}
