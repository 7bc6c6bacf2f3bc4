package engine

// A ring is a queue that can be indexed from its front. The zero ring is empty.
type ring[T any] struct {
	slots      []T // a power of two in length
	head, size uint32
}

func (r *ring[T]) len() int { return int(r.size) }

func (r *ring[T]) at(i int) *T { return &r.slots[(int(r.head)+i)&(len(r.slots)-1)] }

func (r *ring[T]) push(item T) {
	if r.len() == len(r.slots) {
		r.resize(max(2*len(r.slots), 2))
	}
	*r.at(r.len()) = item
	r.size++
}

func (r *ring[T]) pop() (item T) {
	front := r.at(0)
	item, *front = *front, item
	r.head = (r.head + 1) & uint32(len(r.slots)-1)
	r.size--
	return item
}

func (r *ring[T]) resize(capacity int) {
	slots := make([]T, capacity)
	for i := range r.len() {
		slots[i] = *r.at(i)
	}
	r.slots, r.head = slots, 0
}

// trim gives up memory that a burst left behind, but not what a tick needs.
func (r *ring[T]) trim() {
	capacity := len(r.slots)
	for capacity > 8*max(r.len(), 4) {
		capacity /= 2
	}
	if capacity < len(r.slots) {
		r.resize(capacity)
	}
}
