package report

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// absent stands in a cell for what was not measured.
const absent = "-"

// A Table is a header row and the rows below it.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// String returns Markdown, with columns aligned so that it reads in a terminal too.
func (t Table) String() string {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", width)
	}
	var b strings.Builder
	for _, row := range slices.Concat(t[:1], Table{rule}, t[1:]) {
		for i, cell := range row {
			b.WriteString("| " + cell + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)+1))
		}
		b.WriteString("|\n")
	}
	return b.String()
}

// Number formats a figure with the given number of decimals.
func Number(figure float64, decimals int) string {
	switch {
	case math.IsNaN(figure):
		return absent
	case figure == Never:
		return "never"
	}
	return strconv.FormatFloat(figure, 'f', decimals, 64)
}

// Pair formats two figures as "a / b".
func Pair(a float64, aDecimals int, b float64, bDecimals int) string {
	if math.IsNaN(a) && math.IsNaN(b) {
		return absent
	}
	return Number(a, aDecimals) + " / " + Number(b, bDecimals)
}

// Verdict says whether a target is met. There is none if any of the figures that
// it rests on was not measured.
func Verdict(met bool, figures ...float64) string {
	switch {
	case slices.ContainsFunc(figures, math.IsNaN):
		return absent
	case met:
		return "met"
	}
	return "**missed**"
}
