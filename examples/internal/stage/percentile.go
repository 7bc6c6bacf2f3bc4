package stage

import (
	"cmp"
	"slices"
)

// Percentile returns the value that percent of the values do not exceed, or
// zero if there are none.
func Percentile[T cmp.Ordered](values []T, percent int) (value T) {
	if len(values) == 0 {
		return value
	}
	return slices.Sorted(slices.Values(values))[(len(values)-1)*percent/100]
}
