package cli

import (
	"strconv"
	"strings"
	"unicode"
)

// plain spells out the characters that would move the cursor, restyle or reorder a terminal's text.
func plain(s string) string {
	return escape(s, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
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
