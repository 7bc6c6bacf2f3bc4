package arq

// A queue is first in, first out, and contiguous so that it can be searched.
type queue[T any] struct {
	store []T
	head  int
}

func (q *queue[T]) items() []T { return q.store[q.head:] }

func (q *queue[T]) push(item T) {
	// Sliding down only when that frees half keeps the cost constant.
	if len(q.store) == cap(q.store) && q.head >= (len(q.store)+1)/2 {
		q.store, q.head = append(q.store[:0], q.items()...), 0
	}
	q.store = append(q.store, item)
}

func (q *queue[T]) pop() {
	if q.head++; q.head == len(q.store) {
		q.store, q.head = q.store[:0], 0
	}
}

// trim gives up memory that a burst left behind.
func (q *queue[T]) trim() {
	if cap(q.store) > 8*max(len(q.items()), 4) {
		q.store, q.head = append([]T(nil), q.items()...), 0
	}
}
