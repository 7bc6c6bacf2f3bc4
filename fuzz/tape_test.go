package fuzz

import (
	"encoding/binary"
	"math/rand/v2"
	"time"
)

// A tape turns a fuzzer's input into choices. Past its end they are all zero.
type tape []byte

func (t *tape) more() bool { return len(*t) > 0 }

func (t *tape) take(n int) (b []byte) {
	n = min(n, len(*t))
	b, *t = (*t)[:n:n], (*t)[n:]
	return b
}

// below returns a number from 0 up to n, which is at most 256.
func (t *tape) below(n int) int {
	if !t.more() {
		return 0
	}
	return int(t.take(1)[0]) % n
}

func (t *tape) flag() bool { return t.below(2) == 1 }

// chunk returns up to 255 bytes of the input.
func (t *tape) chunk() []byte { return t.take(t.below(256)) }

// scaled returns a number up to 15<<(shifts-1), as often small as large.
func (t *tape) scaled(shifts int) int {
	choice := t.below(256)
	return choice % 16 << (choice / 16 % shifts)
}

// pause returns up to about four seconds.
func (t *tape) pause() time.Duration { return time.Duration(t.scaled(9)) * time.Millisecond }

// chunkOf is the input from which chunk returns b.
func chunkOf(b []byte) []byte { return append([]byte{byte(len(b))}, b...) }

// randomTape returns a seed input.
func randomTape(seed uint64, size int) []byte {
	random := rand.NewPCG(seed, 0)
	b := make([]byte, 0, size+8)
	for len(b) < size {
		b = binary.LittleEndian.AppendUint64(b, random.Uint64())
	}
	return b[:size]
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
