package cli

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// plain spells out the characters that would move the cursor, restyle or reorder a terminal's text.
func plain(s string) string {
	return escape(s, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// plainLine is plain for a line of a log, which drops its colours and its ending, and has spaces for tabs.
func plainLine(line string) string {
	return plain(strings.ReplaceAll(colour.ReplaceAllString(strings.TrimRight(line, "\r\n"), ""), "\t", "    "))
}

// copyPlain copies a log to a terminal. It breaks a line that is longer than its buffer.
func copyPlain(out io.Writer, log io.Reader) error {
	for lines := bufio.NewReaderSize(log, 64<<10); ; {
		line, err := lines.ReadSlice('\n')
		if len(line) > 0 {
			if _, err := io.WriteString(out, plainLine(string(line))+"\n"); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func isUnsafe(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xFFFE || r == 0xFFFF // YAML forbids these two
}

func escape(s string, spell func(rune) string) string {
	var text strings.Builder
	text.Grow(len(s))
	for _, r := range s {
		if isUnsafe(r) {
			text.WriteString(spell(r))
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}
