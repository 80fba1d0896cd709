package simulator

import "time"

// A queue is a first-in, first-out queue.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int64 { return int64(len(q.items) - q.head) }

func (q *queue[T]) push(item T) { q.items = append(q.items, item) }

// moveToFront swaps the item at index with the first.
func (q *queue[T]) moveToFront(index int64) {
	items := q.items[q.head:]
	items[0], items[index] = items[index], items[0]
}

func (q *queue[T]) pop() T {
	item := q.items[q.head]
	q.head++
	if 2*q.head >= len(q.items) { // reuse the space of the popped items
		q.items = q.items[:copy(q.items, q.items[q.head:])]
		q.head = 0
	}
	return item
}

// An event is the end of a task's step or time slice.
type event struct {
	time time.Duration
	task *task
}

// An eventHeap is a binary min-heap ordered by time. It does not use container/heap,
// which would allocate for every event.
type eventHeap []event

func (h *eventHeap) push(e event) {
	*h = append(*h, e)
	heap, i := *h, len(*h)-1
	for i > 0 && heap[(i-1)/2].time > e.time {
		heap[i] = heap[(i-1)/2]
		i = (i - 1) / 2
	}
	heap[i] = e
}

func (h *eventHeap) pop() event {
	heap, size := *h, len(*h)-1
	earliest, last := heap[0], heap[size]
	i := 0
	for child := 1; child < size; child = 2*i + 1 {
		if child+1 < size && heap[child+1].time < heap[child].time {
			child++
		}
		if last.time <= heap[child].time {
			break
		}
		heap[i] = heap[child]
		i = child
	}
	heap[i] = last
	*h = heap[:size]
	return earliest
}
