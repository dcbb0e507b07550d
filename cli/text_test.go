package cli

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestALogCannotSteerATerminal(t *testing.T) {
	cut := errors.New("cut")
	var out strings.Builder
	log := io.MultiReader(strings.NewReader("\x1b[31mred\x1b[0m\r\n\tgone\x1b[2J\rback\nhalf"), iotest.ErrReader(cut))
	require.ErrorIs(t, copyPlain(&out, log), cut)
	require.Equal(t, "red\n    gone\\x1b[2J\\rback\nhalf\n", out.String())
}
