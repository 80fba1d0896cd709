package impls

// A Loop is a range of indexes, and the function to call for each. Body and
// BodyWithError do the same work, so that an adapter can pass the form that its library
// takes without wrapping the other. Both are called from many goroutines at once.
type Loop struct {
	Count         int // the indexes are 0 to Count-1
	Body          func(index int)
	BodyWithError func(index int) error // always returns nil
}
