package capture

import (
	"slices"

	"github.com/ticklane/ticklane/internal/wire"
)

// splitBurst undoes segmentation offload. The kernel shows a capture a burst of
// packets before it cuts them apart, or after it has joined them, and does not say
// where the cuts go. But all except the last are the same size, and each starts
// with the same connection id, which ciphertext repeats only by a 2^-32 chance.
func splitBurst(burst Datagram) []Datagram {
	size := segmentSize(burst.Payload)
	if size == 0 {
		return []Datagram{burst}
	}
	var datagrams []Datagram
	for payload := range slices.Chunk(burst.Payload, size) {
		datagrams = append(datagrams, Datagram{Time: burst.Time, From: burst.From, To: burst.To, Payload: payload})
	}
	datagrams[len(datagrams)-1].Truncated = burst.Truncated
	return datagrams
}

// segmentSize returns where a second packet of the same connection starts, or 0.
func segmentSize(payload []byte) int {
	first, ok := wire.ParseHeader(payload)
	if !ok {
		return 0
	}
	for size := first.Size() + wire.TagSize + 1; size <= min(len(payload), wire.MaxDatagram); size++ {
		if next, ok := wire.ParseHeader(payload[size:]); ok && next.ID == first.ID {
			return size
		}
	}
	return 0
}
