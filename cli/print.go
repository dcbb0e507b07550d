package cli

import (
	"bytes"
	"fmt"
	"io"

	"github.com/towline/towline/controlplane/api"
)

type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
	formatYAML  format = "yaml"
	formatID    format = "id"
)

type printer struct {
	*Terminal
	format format
}

func (p printer) forPrograms() bool { return p.format == formatJSON || p.format == formatYAML }

// view says how things of one kind look in a table. The first column is the id.
type view[T any] struct {
	header []string
	row    func(T) []string
	// list is the command that lists them.
	list string
}

// printPage prints a list in any format.
func (v view[T]) printPage(p printer, page api.Page[T]) error {
	switch {
	case p.forPrograms():
		page.Items = append([]T{}, page.Items...) // [] and not null
		return p.encode(page)
	case len(page.Items) == 0:
		p.say("None found.")
		return nil
	}
	return v.printRows(p, &table{header: v.header}, page.Items)
}

// print prints things that were asked for by name: one as itself, several as a list.
func (v view[T]) print(p printer, items ...T) error {
	if p.forPrograms() && len(items) == 1 {
		return p.encode(items[0])
	}
	return v.printPage(p, api.Page[T]{Items: items})
}

func (v view[T]) printRows(p printer, t *table, items []T) error {
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = v.row(item)
		if p.format == formatID {
			rows[i], t.header = rows[i][:1], nil
		}
	}
	return t.write(p.Out, rows)
}

// table writes rows in aligned columns, which only ever widen from one write to the next.
type table struct {
	header []string // written once
	widths []int
}

func (t *table) write(out io.Writer, rows [][]string) error {
	if t.header != nil {
		rows, t.header = append([][]string{t.header}, rows...), nil
	}
	cell := func(s string) string {
		if s == "" {
			return "-" // keeps the columns countable for awk
		}
		return plain(s)
	}
	for _, row := range rows {
		for i, s := range row {
			if i == len(t.widths) {
				t.widths = append(t.widths, 0)
			}
			t.widths[i] = max(t.widths[i], len(cell(s)))
		}
	}
	var text bytes.Buffer
	for _, row := range rows {
		last := len(row) - 1 // free text goes last, where its width does not matter
		for i, s := range row[:last] {
			fmt.Fprintf(&text, "%-*s  ", t.widths[i], cell(s))
		}
		fmt.Fprintln(&text, cell(row[last]))
	}
	_, err := text.WriteTo(out)
	return err
}
