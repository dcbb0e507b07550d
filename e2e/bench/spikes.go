package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/towline/towline/e2e/bench/trace"
)

type spikesCmd struct {
	Days      float64       `default:"5" help:"Length of the trace."`
	OnTheHour int           `default:"300" help:"Jobs in each spike."`
	Spread    time.Duration `default:"30s" help:"How long a spike takes to arrive."`
	Between   int           `default:"100" help:"Jobs at random times in each hour."`
	Duration  time.Duration `default:"3m" help:"Median run time."`
	Seed      uint64        `default:"1" help:"Seed for times and durations."`
}

func (c spikesCmd) Validate() error {
	if c.OnTheHour < 0 || c.Between < 0 || c.Spread < 0 || c.Duration < 0 {
		return errors.New("counts and times must not be negative")
	}
	if (float64(c.OnTheHour)+float64(c.Between))*24*c.Days > trace.MaxJobs {
		return fmt.Errorf("a trace holds at most %d jobs", trace.MaxJobs)
	}
	return validateDays(c.Days)
}

func (c spikesCmd) Run(out io.Writer) error {
	load := trace.Spikes{OnTheHour: c.OnTheHour, Spread: c.Spread.Seconds(), Between: c.Between, MedianDuration: c.Duration.Seconds()}
	return trace.Write(out, load.Generate(c.Days*trace.Day, c.Seed))
}

func validateDays(days float64) error {
	const maxDays = 366
	if days > 0 && days <= maxDays {
		return nil
	}
	return fmt.Errorf("--days must be above 0 and at most %d", maxDays)
}
