package trace

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

var everything = Window{Length: 5 * Day}

func read(text string, w Window) (Trace, error) { return Read(strings.NewReader(text), w, 1) }

func TestJobsReadTheSameHoweverTheyAreSaved(t *testing.T) {
	const clean = "submit_s,duration_s,cpu\n1.5,10,\n7,,2\n20,9000,\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":            clean,
		"Windows":          "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old Mac":          strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":           utf16,
		"decimal commas":   "submit_s;duration_s\n1,5;10\n7;\n20;9000",
		"tabs":             strings.ReplaceAll(clean, ",", "\t"),
		"title and blanks": "My trace\n\n" + clean + ",,\n\n# the end\n",
		"reordered":        "\"Duration_s\", \"Submit_s\"\n9000, 20\n10, 1.5\nNA, 7\n",
		"since 1970":       "submit_s,duration_s\n1800000001.5,10\n1800000007,\n1800000020,9000\n",
	} {
		got, err := read(text, everything)
		require.NoError(t, err, name)
		require.Equal(t, Trace{Jobs: []Job{{1.5, 10}, {20, Hour}}, Length: 21, Skipped: 1}, got, name)
	}
}

func TestCountsBecomeJobsWithinTheirIntervals(t *testing.T) {
	got, err := read("t_s,count\n0,5\n300,0\n600,4000\n", Window{From: 300, Length: Day})
	require.NoError(t, err)
	require.Len(t, got.Jobs, 4000)
	require.InDelta(t, 600, got.Length, 0)
	require.InDelta(t, 300.5, got.Jobs[0].Submit, 0.5)
	require.InDelta(t, 599.5, got.Jobs[3999].Submit, 0.5)
	work := 0.0
	for _, job := range got.Jobs {
		work += job.Duration
	}
	require.InDelta(t, 60, work/4000, 3)
}

func TestBadTracesNameTheCause(t *testing.T) {
	for text, message := range map[string]string{
		"":                                     "no header line",
		"time,jobs\n0,1\n":                     "submit_s and duration_s, or t_s and count",
		"t_s,count\n":                          "no rows",
		"t_s,count\n0,1\n":                     "needs two rows",
		"t_s,count\n0,1\n0,2\n":                "line 3: t_s repeats line 2",
		"t_s,count\n0,1\n60,1.5\n":             "line 3: count must be a whole number",
		"t_s;count\n960;1\n1.020;1\n":          `line 3: t_s "1.020" is ambiguous`,
		"t_s,count\n0,1\n#N/A,1\n":             `line 3: t_s "#N/A"`,
		"submit_s,duration_s\n,5\n":            "line 2: submit_s is missing",
		"t_s,count\n0,0\n60,0\n":               "no jobs",
		"t_s,count\n0,1e9\n60,1\n":             "the limit is 20000000",
		"title\nsubmit_s,duration_s\n1,soon\n": `line 3: duration_s "soon" must be a plain number`,
		"submit_s,duration_s\n-1,5\n":          `line 2: submit_s "-1"`,
		"submit_s,duration_s\n1,\"1,234\"\n":   "ambiguous",
		"submit_s,duration_s\n1,1,234\n":       "line 2: 3 cells, but the header has 2",
	} {
		_, err := read(text, everything)
		require.ErrorContains(t, err, message)
	}
}

func TestSpikesComeOnTheHourAndReadBack(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, Write(&file, Spikes{OnTheHour: 30, Spread: 10, MedianDuration: 60}.Generate(2*Hour, 1)))
	got, err := Read(&file, everything, 1)
	require.NoError(t, err)
	require.Len(t, got.Jobs, 60)
	for i, job := range got.Jobs {
		require.InDelta(t, float64(i/30)*Hour+5, job.Submit, 5)
	}
}

func TestColumnsComeInTheOrderAsked(t *testing.T) {
	rows, err := Columns(strings.NewReader("name,cpu,memory_gib\na,2,8\nb,4,\n"), "memory_gib", "cpu")
	require.NoError(t, err)
	require.Equal(t, []float64{8, 2}, rows[0])
	require.True(t, math.IsNaN(rows[1][0]))
}
