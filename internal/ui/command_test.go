package ui

import (
	"slices"
	"testing"
)

func TestOneTextIsSplitAtSpacesAndShellSyntaxIsRefused(t *testing.T) {
	for _, c := range []struct{ command, want []string }{
		{[]string{" python  r.py -x "}, []string{"python", "r.py", "-x"}},
		{[]string{"python", "my $cript.py"}, []string{"python", "my $cript.py"}},
		{[]string{"python 'my script.py'"}, nil},
		{[]string{"a | b"}, nil},
		{[]string{" "}, nil},
		{nil, nil},
	} {
		if got, err := CommandWords(c.command); !slices.Equal(got, c.want) || (err == nil) != (c.want != nil) {
			t.Errorf("%q gives %q, %v", c.command, got, err)
		}
	}
}
