// Package tiny lets tests shrink the thresholds of several packages at once, so that
// a few lines of text take every path of a job with billions.
package tiny

var scale int

// Or returns normal or, in a test that has called Set, small times the scale.
func Or(normal, small int) int {
	if scale > 0 {
		return small * scale
	}
	return normal
}

// Set shrinks the thresholds until restore is called. The scale is a power of two, or 0 for their normal sizes.
func Set(to int) (restore func()) {
	old := scale
	scale = to
	return func() { scale = old }
}
