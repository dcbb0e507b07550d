package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/towline/towline/controlplane/api"
)

// ScheduleCommands is `towline schedule`.
type ScheduleCommands struct {
	List    ScheduleList    `cmd:"" aliases:"ls" help:"List schedules, with each one's last success."`
	Get     ScheduleGet     `cmd:"" help:"Show a schedule."`
	Set     ScheduleSet     `cmd:"" help:"Create or change a schedule. What you leave out stays."`
	Suspend ScheduleSuspend `cmd:"" help:"Keep a schedule from firing."`
	Resume  ScheduleResume  `cmd:"" help:"Let a schedule fire again, from its next time."`
	RunNow  ScheduleRun     `cmd:"" name:"run" help:"Submit a schedule's workload now, and print its id."`
	Delete  ScheduleDelete  `cmd:"" help:"Remove a schedule. Its workloads go on."`
}

// ScheduleName is the argument and flags of a command about one schedule.
type ScheduleName struct {
	Name string `arg:"" predictor:"schedule" help:"The schedule's name."`
	Common
}

var scheduleView = view[api.Schedule]{
	list:   "schedule list",
	header: []string{"NAME", "STATE", "QUEUE", "NEXT-IN", "LAST-RUN", "LAST-SUCCESS", "TIME-ZONE", "CRON"},
	row: func(s api.Schedule) []string {
		return []string{
			s.Name, scheduleState(s), s.Workload.Queue, until(s.Status.NextAt), string(s.Status.LastState),
			cmp.Or(age(s.Status.LastSuccessAt), "never"), s.TimeZone, s.Cron,
		}
	},
}

func scheduleState(s api.Schedule) string {
	switch {
	case s.Suspended():
		return "suspended"
	case s.Status.Overdue:
		return "overdue"
	}
	return "active"
}

func (p printer) describeSchedule(s api.Schedule) error {
	status := s.Status
	return p.describe([][]string{
		{"Name", s.Name},
		{"State", scheduleState(s)},
		{"Cron", s.Cron + " (" + s.TimeZone + ")"},
		{"Jitter", unlessZero(s.Jitter)},
		{"Overlap", string(s.Overlap)},
		{"Catch up", string(s.CatchUp)},
		{"Queue", s.Workload.Queue},
		{"Pods", podNames(s.Workload)},
		{"Next", moment(status.NextAt)},
		{"Last fired", moment(status.LastFiredAt)},
		{"Last workload", strings.TrimSpace(status.LastWorkload + " " + string(status.LastState))},
		{"Last success", cmp.Or(moment(status.LastSuccessAt), "never")},
		{"Last skipped", strings.TrimSpace(moment(status.LastSkippedAt) + " " + status.SkipMessage)},
	})
}

// ScheduleList is `towline schedule list`.
type ScheduleList struct {
	Queue string `placeholder:"NAME" predictor:"queue" help:"Only this queue's."`
	Common
}

func (c *ScheduleList) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		return printAll(ctx, s, scheduleView, func(ctx context.Context) ([]api.Schedule, error) { return s.client.ListSchedules(ctx, c.Queue) })
	})
}

// ScheduleGet is `towline schedule get`.
type ScheduleGet struct{ ScheduleName }

func (c *ScheduleGet) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		return describeOne(ctx, s, scheduleView, s.client.GetSchedule, c.Name, s.describeSchedule)
	})
}

// ScheduleSet is `towline schedule set`.
type ScheduleSet struct {
	Cron     string           `placeholder:"CRON" help:"As in '30 2 * * *', @hourly or '@every 90s'."`
	Filename string           `short:"f" placeholder:"FILE" predictor:"file" help:"The workload, Pod or Job to run, or - for standard input."`
	Queue    string           `placeholder:"NAME" predictor:"queue" help:"With -f, the queue if the file names none. Default: the schedule's present one."`
	TimeZone string           `placeholder:"ZONE" help:"As in Europe/Berlin. At first UTC."`
	Jitter   *api.Duration    `placeholder:"DURATION" help:"Delay every firing by the same part of this."`
	Overlap  *api.OverlapMode `enum:"skip,allow" placeholder:"MODE" help:"While an earlier firing is unfinished: skip or allow. At first skip."`
	CatchUp  *api.CatchUpMode `enum:"latest,all,none" placeholder:"MODE" help:"The missed firings to make up: latest, all or none. At first latest."`
	ScheduleName
}

func (c *ScheduleSet) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		schedule, found, err := find(ctx, s, s.client.GetSchedule, c.Name)
		if err != nil {
			return err
		}
		if !found && (c.Cron == "" || c.Filename == "") {
			return exit(ExitUsage, "there is no schedule %s, and a new one needs --cron and -f", c.Name)
		}
		if err := c.change(t, &schedule.ScheduleSpec); err != nil {
			return err
		}
		schedule.Name = c.Name
		if schedule, err = ask(ctx, s, s.client.SetSchedule, schedule); err != nil {
			return err
		}
		return scheduleView.print(s.printer, schedule)
	})
}

func (c *ScheduleSet) change(t *Terminal, spec *api.ScheduleSpec) error {
	spec.Cron, spec.TimeZone, spec.Suspend = cmp.Or(c.Cron, spec.Cron), cmp.Or(c.TimeZone, spec.TimeZone), nil
	spec.Jitter, spec.Overlap, spec.CatchUp = *cmp.Or(c.Jitter, &spec.Jitter), *cmp.Or(c.Overlap, &spec.Overlap), *cmp.Or(c.CatchUp, &spec.CatchUp)
	present := spec.Workload.Queue
	if c.Filename == "" {
		if c.Queue != "" && c.Queue != present {
			return exit(ExitUsage, "its queue is %q, but --queue or TOWLINE_QUEUE says %q; give -f as well to move it", present, c.Queue)
		}
		return nil
	}
	workloads, err := readWorkloads(t, []string{c.Filename}, "the schedule was not set", func(w *api.Spec) error {
		if c.Queue == "" {
			w.Queue = cmp.Or(w.Queue, present)
		}
		return completeSpec(w, c.Queue, nil)
	})
	if err != nil {
		return err
	}
	if len(workloads) > 1 {
		return fmt.Errorf("%s has %d workloads, and a schedule runs one", c.Filename, len(workloads))
	}
	spec.Workload = workloads[0].Spec
	return nil
}

// ScheduleSuspend is `towline schedule suspend`.
type ScheduleSuspend struct{ ScheduleName }

func (c *ScheduleSuspend) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return printOne(ctx, s, scheduleView, s.client.SuspendSchedule, c.Name) })
}

// ScheduleResume is `towline schedule resume`.
type ScheduleResume struct{ ScheduleName }

func (c *ScheduleResume) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return printOne(ctx, s, scheduleView, s.client.ResumeSchedule, c.Name) })
}

// ScheduleRun is `towline schedule run`.
type ScheduleRun struct {
	Waiting
	ScheduleName
}

func (c *ScheduleRun) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error {
		w, err := ask(ctx, s, s.client.RunSchedule, c.Name)
		if err != nil {
			return adviseIfMissing(err, scheduleView.list)
		}
		return c.report(ctx, s, []api.Workload{w}, 1, nil)
	})
}

// ScheduleDelete is `towline schedule delete`.
type ScheduleDelete struct{ ScheduleName }

func (c *ScheduleDelete) Run(ctx context.Context, t *Terminal) error {
	return c.run(t, func(s *session) error { return s.remove(ctx, "schedule", s.client.DeleteSchedule, c.Name) })
}
