package stealing

// A list is doubly linked. Unlike container/list it allocates nothing, since each
// element is embedded in its value.
type list[T any] struct{ front, back *element[T] }

type element[T any] struct {
	value      *T
	prev, next *element[T]
	isLinked   bool
}

func (l *list[T]) pushBack(e *element[T]) {
	if e.isLinked, e.prev = true, l.back; l.back != nil {
		l.back.next = e
	} else {
		l.front = e
	}
	l.back = e
}

// remove does nothing if e is not linked.
func (l *list[T]) remove(e *element[T]) {
	if !e.isLinked {
		return
	}
	if e.prev != nil {
		e.prev.next = e.next
	} else {
		l.front = e.next
	}
	if e.next != nil {
		e.next.prev = e.prev
	} else {
		l.back = e.prev
	}
	e.isLinked, e.prev, e.next = false, nil, nil
}
