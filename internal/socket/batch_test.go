package socket

import (
	"net/netip"
	"slices"
	"testing"
)

func TestTrains(t *testing.T) {
	here := Path{Peer: netip.MustParseAddrPort("127.0.0.1:1")}
	for _, c := range []struct {
		name        string
		sizes, want []int
	}{
		{"equal sizes join", []int{100, 100, 100}, []int{3}},
		{"a shorter one ends the train", []int{100, 100, 40, 40}, []int{3, 1}},
		{"a longer one starts another", []int{100, 101, 101}, []int{1, 2}},
		{"empty ones go alone", []int{100, 0, 0, 100}, []int{1, 1, 1, 1}},
		{"limit of segments", slices.Repeat([]int{10}, 70), []int{64, 6}},
		{"limit of bytes", slices.Repeat([]int{1472}, 88), []int{44, 44}},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := NewBatch()
			defer b.Release()
			add(b, here, payloads(c.sizes...)...)
			var got []int
			for _, train := range b.trains {
				got = append(got, train.count)
			}
			if !slices.Equal(got, c.want) || b.Len() != len(c.sizes) {
				t.Errorf("%d datagrams in trains of %v, want %d in %v", b.Len(), got, len(c.sizes), c.want)
			}
		})
	}
}

func TestBatchFills(t *testing.T) {
	for _, c := range []struct{ size, paths, want int }{
		{size: 100, paths: 2, want: maxTrains},
		{size: MaxDatagram, paths: 1, want: batchBytes / MaxDatagram},
	} {
		b := NewBatch()
		for space := b.Next(); space != nil; space = b.Next() {
			if len(space) != 0 || cap(space) < MaxDatagram {
				t.Fatalf("Next has length %d and capacity %d", len(space), cap(space))
			}
			b.Add(c.size, Path{Peer: netip.AddrPortFrom(netip.IPv6Loopback(), uint16(b.Len()%c.paths))})
		}
		if b.Len() != c.want {
			t.Errorf("%+v: full after %d datagrams", c, b.Len())
		}
		b.Release()
	}
}
