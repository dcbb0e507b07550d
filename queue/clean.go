package queue

import (
	"strings"

	"github.com/towline/towline/controlplane/api"
)

// An agent repeats a sync until it is accepted, so what it reports is cut to size and never refused.
const (
	maxName           = 253
	maxMessage        = 4 << 10
	maxLogTail        = 16 << 10
	maxNotices        = 16
	maxStartups       = 256
	maxWarnings       = 5000
	maxWarningMessage = 1 << 10
)

// cleanText makes text fit to store: valid UTF-8 without NULs, of about limit bytes at most.
func cleanText(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func first[T any](all []T, n int) []T { return all[:min(len(all), n)] }

func cleanMembers(members []api.Member) []api.Member {
	return column(first(members, api.MaxMembers), func(m api.Member) api.Member {
		m.Name, m.Pod, m.Node = cleanText(m.Name, maxName), cleanText(m.Pod, maxName), cleanText(m.Node, maxName)
		m.Message = cleanText(m.Message, maxMessage)
		m.LogTail = cleanText(m.LogTail[max(0, len(m.LogTail)-maxLogTail):], maxLogTail)
		return m
	})
}

func cleanSync(sync api.Sync) api.Sync {
	sync.Progress = column(sync.Progress, func(p api.Progress) api.Progress {
		p.Message = cleanText(p.Message, maxMessage)
		return p
	})
	sync.Starts = column(sync.Starts, func(s api.Start) api.Start {
		s.Members = cleanMembers(s.Members)
		return s
	})
	sync.Ends = column(sync.Ends, func(e api.End) api.End {
		e.Reason, e.Message = api.Reason(cleanText(string(e.Reason), maxName)), cleanText(e.Message, maxMessage)
		e.Members = cleanMembers(e.Members)
		return e
	})
	sync.Warnings = column(first(sync.Warnings, maxWarnings), func(w api.Warning) api.Warning {
		w.Member, w.Reason, w.Message = cleanText(w.Member, maxName), cleanText(w.Reason, maxName), cleanText(w.Message, maxWarningMessage)
		return w
	})
	sync.Lanes = column(first(sync.Lanes, api.MaxLaneReports), func(l api.LaneReport) api.LaneReport {
		l.Why = cleanText(l.Why, maxName)
		return l
	})
	sync.Report.Notices = column(first(sync.Report.Notices, maxNotices), func(n string) string { return cleanText(n, maxMessage) })
	sync.Report.NodeStartups = first(sync.Report.NodeStartups, maxStartups)
	return sync
}
