package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate returns the *Problem that the control plane would answer s with, or nil.
// It does not change s, and does not need its defaults to be set.
func (s Schedule) Validate() error {
	data, err := json.Marshal(s.ScheduleSpec)
	if err != nil {
		return s.Workload.Validate()
	}
	var copied ScheduleSpec
	if err := DecodeStrict(data, &copied); err != nil {
		return err
	}
	return copied.Complete(s.Name)
}

// Complete fills in the defaults of the schedule with this name, and validates it. An error is a *Problem.
func (s *ScheduleSpec) Complete(name string) error {
	s.TimeZone, s.Overlap, s.CatchUp = cmp.Or(s.TimeZone, "UTC"), cmp.Or(s.Overlap, OverlapSkip), cmp.Or(s.CatchUp, CatchUpLatest)
	s.Workload.Name = cmp.Or(s.Workload.Name, name)
	s.Workload.SetDefaults()

	var c checker
	c.dnsLabel(field.NewPath("name"), name, maxDNSLabel)
	if cron, err := ParseCron(s.Cron, s.TimeZone); errors.Is(err, errTimeZone) {
		c.fail(field.NewPath("timeZone"), "%s", err)
	} else if err != nil {
		c.fail(field.NewPath("cron"), "%s", err)
	} else if cron.Next(time.Now()).IsZero() {
		c.fail(field.NewPath("cron"), "names a day that never comes")
	}
	if s.Jitter < 0 || s.Jitter > MaxJitter {
		c.fail(field.NewPath("jitter"), "must be from 0s to %s", MaxJitter)
	}
	checkOneOf(&c, field.NewPath("overlap"), s.Overlap, OverlapSkip, OverlapAllow)
	checkOneOf(&c, field.NewPath("catchUp"), s.CatchUp, CatchUpLatest, CatchUpAll, CatchUpNone)
	if s.CatchUp == CatchUpAll && s.Overlap != OverlapAllow {
		c.fail(field.NewPath("catchUp"), "can be all only with overlap: allow; give the workload a mutexKey to run them in turn")
	}
	at := field.NewPath("workload")
	if s.Workload.IdempotencyKey != "" {
		c.fail(at.Child("idempotencyKey"), "must be left out: each firing is a new workload")
	}
	if !s.Workload.NotBefore.IsZero() {
		c.fail(at.Child("notBefore"), "must be left out: cron says when it runs")
	}
	c.spec(at, &s.Workload)
	return c.problem("the schedule is not valid")
}
