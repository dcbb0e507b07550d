package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes bounds the memory that reading takes.
const maxFileBytes = 512 << 20

// Columns returns the named columns of a CSV file, one slice a row. An empty cell is NaN.
func Columns(r io.Reader, names ...string) ([][]float64, error) {
	t, err := readTable(r, names)
	if err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(t.values, len(names))), nil
}

// table is some of a file's columns, as numbers.
type table struct {
	names []string
	// values is the rows end to end, and lines where each row was.
	values []float64
	lines  []int

	separator rune
	columns   []int // where each name is in a row
	width     int
	// doubt is about a number like 1.020 in a file that may group thousands with
	// points. A number like 1.5 settles that it does not.
	doubt         error
	decimalPoints bool
}

// readTable reads the rows below the first line that has one of the sets of names.
func readTable(r io.Reader, layouts ...[]string) (*table, error) {
	raw, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxFileBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxFileBytes>>20)
	}
	rest := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(raw))
	for line := 1; rest != ""; line++ {
		var header string
		header, rest, _ = strings.Cut(rest, "\n")
		for _, names := range layouts {
			if t := parseHeader(header, names); t != nil {
				return t, t.readRows(rest, line)
			}
		}
	}
	var wanted []string
	for _, names := range layouts {
		wanted = append(wanted, strings.Join(names, " and "))
	}
	return nil, fmt.Errorf("no header line has the columns %s", strings.Join(wanted, ", or "))
}

var underscores = strings.NewReplacer(" ", "_", "-", "_")

func parseHeader(line string, names []string) *table {
	for _, separator := range ",;\t|" {
		cells := strings.Split(strings.ToLower(line), string(separator))
		for i, cell := range cells {
			cells[i] = underscores.Replace(strings.TrimSpace(strings.Trim(strings.TrimSpace(cell), `"`)))
		}
		t := &table{names: names, separator: separator, width: len(cells)}
		for _, name := range names {
			t.columns = append(t.columns, slices.Index(cells, name))
		}
		if !slices.Contains(t.columns, -1) {
			return t
		}
	}
	return nil
}

func (t *table) readRows(text string, headerLine int) error {
	rows := csv.NewReader(strings.NewReader(text))
	rows.Comma, rows.FieldsPerRecord = t.separator, -1
	rows.TrimLeadingSpace, rows.ReuseRecord = t.separator != '\t', true
	for {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", headerLine+bad.StartLine, bad.Err)
		}
		// Without its space, # would take a spreadsheet's #N/A for a comment.
		if blank(cells) || strings.HasPrefix(cells[0], "# ") {
			continue
		}
		line, _ := rows.FieldPos(0)
		if err := t.addRow(cells, headerLine+line); err != nil {
			return fmt.Errorf("line %d: %w", headerLine+line, err)
		}
	}
	if len(t.lines) == 0 {
		return errors.New("no rows below the header")
	}
	if t.decimalPoints {
		return nil
	}
	return t.doubt
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(c string) bool { return strings.TrimSpace(c) != "" })
}

func (t *table) addRow(cells []string, line int) error {
	if len(cells) > t.width && !blank(cells[t.width:]) {
		return fmt.Errorf("%d cells, but the header has %d", len(cells), t.width)
	}
	if t.lines = append(t.lines, line); len(t.lines) > MaxJobs {
		return fmt.Errorf("more than %d rows", MaxJobs)
	}
	for i, column := range t.columns {
		cell := ""
		if column < len(cells) {
			cell = strings.TrimSpace(cells[column])
		}
		n, err := t.number(t.names[i], cell, line)
		if err != nil {
			return err
		}
		t.values = append(t.values, n)
	}
	return nil
}

var maybeThousands = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)

func (t *table) number(name, cell string, line int) (float64, error) {
	if slices.Contains([]string{"", "na", "n/a", "nan", "null"}, strings.ToLower(cell)) {
		return math.NaN(), nil
	}
	// Spreadsheets that separate with semicolons write 1.234,5 where others write 1,234.5.
	ambiguous := func() error {
		return fmt.Errorf("%s %q is ambiguous: save numbers with no thousands separator, and cells with commas between", name, cell)
	}
	if t.separator != ';' {
		if strings.Contains(cell, ",") && maybeThousands.MatchString(cell) {
			return 0, ambiguous()
		}
	} else if strings.Contains(cell, ".") {
		if !maybeThousands.MatchString(cell) {
			t.decimalPoints = true
		} else if t.doubt == nil {
			t.doubt = fmt.Errorf("line %d: %w", line, ambiguous())
		}
	}
	n, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	if err != nil || !(n >= 0) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%s %q must be a plain number, zero or more", name, cell)
	}
	return n, nil
}
