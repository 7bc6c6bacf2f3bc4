package transport_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/ticklane/ticklane/transport"
)

// takeReceipts collects the outcomes of the tags below count, each exactly
// once, and returns those that were delivered.
func takeReceipts(t testing.TB, ch *transport.Channel, count int) (delivered []int) {
	t.Helper()
	var tags []int
	for range count {
		r := must(ch.NextReceipt(within(t, 2*idleTimeout)))(t)
		if tags = append(tags, int(r.Tag)); r.Delivered {
			delivered = append(delivered, int(r.Tag))
		}
	}
	pass(10 * time.Second)
	if extra, ok := ch.TryReceipt(); ok || !slices.Equal(slices.Sorted(slices.Values(tags)), upTo(count)) {
		t.Errorf("outcomes came for %v, and then %+v, %v", tags, extra, ok)
	}
	return delivered
}

func eachDelivery(t *testing.T, test func(*testing.T, transport.Delivery)) {
	for _, delivery := range deliveries {
		t.Run(delivery.String(), func(t *testing.T) { test(t, delivery) })
	}
}

func expectAmong(t testing.TB, delivered, read []int) {
	t.Helper()
	for _, n := range delivered {
		if !slices.Contains(read, n) {
			t.Errorf("message %d was reported delivered, but cannot be read", n)
		}
	}
}

func TestReceiptsUnderLoss(t *testing.T) {
	eachDelivery(t, func(t *testing.T, delivery transport.Delivery) {
		simulateSession(t, roughPath, channelsOf(delivery), func(w *world, s session) {
			const count = 120
			for n := range count {
				noError(w, s.server.Channel(0).SendWithReceipt(numbered(n, 4+n*n%2000), uint64(n)))
				pass(frame)
			}
			delivered, read := takeReceipts(w, s.server.Channel(0), count), takeNumbers(w, s.client.Channel(0))
			expectAmong(w, delivered, read)
			if len(delivered) < len(read)*9/10 || delivery <= transport.ReliableUnordered && len(delivered) != count {
				w.Errorf("%d were read, but only %d confirmed", len(read), len(delivered))
			}
		})
	})
}

func TestDeliveredMessageIsNeverEvicted(t *testing.T) {
	eachDelivery(t, func(t *testing.T, delivery transport.Delivery) {
		simulateSession(t, cleanPath, channelsOf(delivery), func(w *world, s session) {
			// Nobody reads, while several inboxes' worth comes with and without receipts.
			const count = 60
			for n := range count {
				noError(w, s.server.Channel(0).SendWithReceipt(numbered(n, 8000), uint64(n)))
				pass(roundTrip)
				noError(w, s.server.Channel(0).Send(numbered(count+n, 8000)))
				pass(roundTrip)
			}
			var delivered []int
			for r, ok := s.server.Channel(0).TryReceipt(); ok; r, ok = s.server.Channel(0).TryReceipt() {
				if r.Delivered {
					delivered = append(delivered, int(r.Tag))
				}
			}
			if len(delivered) < 10 {
				w.Errorf("only %v were confirmed", delivered)
			}
			expectAmong(w, delivered, takeNumbers(w, s.client.Channel(0)))
		})
	})
}

func TestReceiptsOfDeadConnection(t *testing.T) {
	eachDelivery(t, func(t *testing.T, delivery transport.Delivery) {
		simulateSession(t, cleanPath, channelsOf(delivery), func(w *world, s session) {
			const count = 50 // some are sent, and some stay queued
			ch := s.server.Channel(0)
			s.host.SetPath(darkPath)
			for n := range count {
				noError(w, ch.SendWithReceipt(numbered(n, 2000), uint64(n)))
			}
			if delivered := takeReceipts(w, ch, count); len(delivered) > 0 {
				w.Errorf("%v were reported delivered", delivered)
			}
			wantCause(w, errorOf(ch.NextReceipt(w.Context())), transport.CauseSilence)
		})
	})
}

func TestReceiptOfLastMessageBeforeClose(t *testing.T) {
	simulateSession(t, cleanPath, channelsOf(transport.ReliableOrdered), func(w *world, s session) {
		noError(w, s.server.Channel(0).SendWithReceipt(nil, 0))
		noError(w, s.server.Close())
		if delivered := takeReceipts(w, s.server.Channel(0), 1); len(delivered) != 1 {
			w.Error("the message was not confirmed")
		}
	})
}

func TestUncollectedReceiptsAreBounded(t *testing.T) {
	simulateSession(t, cleanPath, channelsOf(transport.Unreliable), func(w *world, s session) {
		ch := s.server.Channel(0)
		wantError(w, errorOf(ch.NextReceipt(within(w, time.Second))), context.DeadlineExceeded)
		for n := range 4096 {
			noError(w, ch.SendWithReceipt(nil, uint64(n)))
		}
		wantError(w, ch.SendWithReceipt(nil, 0), transport.ErrQueueFull)
		noError(w, ch.Send(nil))
		takeReceipts(w, ch, 4096)
		noError(w, ch.SendWithReceipt(nil, 0))
	})
}
