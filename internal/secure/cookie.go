package secure

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"net/netip"
	"sync"
	"time"
)

// CookieSize is the size of a cookie: the low byte of the second in which it was
// made, then a MAC. The byte lets Valid compute one MAC and not one for each second.
const CookieSize = 16

// cookieLifetime, in seconds, covers a slow round trip and several retransmitted
// hellos, and soon ends the use of an address that its holder has left.
const cookieLifetime = 10

// A CookieJar makes and checks proofs that a client receives at its address,
// with no state for any client. It is safe for concurrent use.
type CookieJar struct {
	macs sync.Pool // of *cookieMAC, so that a flood makes no garbage
}

type cookieMAC struct {
	hash    hash.Hash
	scratch [sha256.Size]byte
}

// NewCookieJar returns a jar whose cookies only the holder of secret can make.
func NewCookieJar(secret Key) *CookieJar {
	return &CookieJar{macs: sync.Pool{New: func() any {
		return &cookieMAC{hash: hmac.New(sha256.New, secret[:])}
	}}}
}

// Make returns the cookie for a hello with this source and ephemeral public key.
func (j *CookieJar) Make(now time.Duration, from netip.AddrPort, ephemeral []byte) [CookieSize]byte {
	return j.cookieAt(int64(now/time.Second), from, ephemeral)
}

// Valid reports whether Make lately gave cookie for this source and key.
func (j *CookieJar) Valid(now time.Duration, from netip.AddrPort, ephemeral []byte, cookie [CookieSize]byte) bool {
	second := int64(now / time.Second)
	age := byte(second) - cookie[0]
	if age > cookieLifetime {
		return false
	}
	want := j.cookieAt(second-int64(age), from, ephemeral)
	return hmac.Equal(cookie[:], want[:])
}

func (j *CookieJar) cookieAt(second int64, from netip.AddrPort, ephemeral []byte) [CookieSize]byte {
	mac := j.macs.Get().(*cookieMAC)
	defer j.macs.Put(mac)

	address := from.Addr().As16() // the same for IPv4 on either kind of socket
	input := binary.BigEndian.AppendUint64(mac.scratch[:0], uint64(second))
	input = append(input, address[:]...)
	input = binary.BigEndian.AppendUint16(input, from.Port())
	mac.hash.Reset()
	mac.hash.Write(input)
	mac.hash.Write(ephemeral)

	cookie := [CookieSize]byte{byte(second)}
	copy(cookie[1:], mac.hash.Sum(mac.scratch[:0]))
	return cookie
}
