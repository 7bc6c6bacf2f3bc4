package secure

import (
	"net/netip"
	"sync"
	"testing"
	"time"
)

var (
	testAddr      = netip.MustParseAddrPort("192.0.2.1:4000")
	testEphemeral = bytesOf(Key{4})
)

func bytesOf(key Key) []byte { return key[:] }

func TestCookieExpires(t *testing.T) {
	jar := NewCookieJar(Key{1})
	for _, made := range []time.Duration{0, 250 * time.Second, 1000 * time.Hour} {
		cookie := jar.Make(made, testAddr, testEphemeral)
		for age := -2; age < 600; age++ { // the cookie's time byte wraps twice
			got := jar.Valid(made+time.Duration(age)*time.Second, testAddr, testEphemeral, cookie)
			if want := age >= 0 && age <= cookieLifetime; got != want {
				t.Errorf("made at %v, %d s later: Valid = %v", made, age, got)
			}
		}
	}
}

func TestCookieIsBoundToItsClient(t *testing.T) {
	const now = time.Minute
	jar := NewCookieJar(Key{1})
	cookie := jar.Make(now, testAddr, testEphemeral)
	for from, want := range map[string]bool{
		"192.0.2.1:4000":          true,
		"[::ffff:192.0.2.1]:4000": true,
		"192.0.2.1:4001":          false,
		"192.0.2.2:4000":          false,
		"[2001:db8::1]:4000":      false,
	} {
		if got := jar.Valid(now, netip.MustParseAddrPort(from), testEphemeral, cookie); got != want {
			t.Errorf("from %s: Valid = %v", from, got)
		}
	}
	if jar.Valid(now, testAddr, bytesOf(Key{5}), cookie) {
		t.Error("valid for another ephemeral key")
	}
	if NewCookieJar(Key{2}).Valid(now, testAddr, testEphemeral, cookie) {
		t.Error("valid in another jar")
	}
	for i := range cookie {
		if jar.Valid(now+time.Second, testAddr, testEphemeral, [CookieSize]byte(flipBit(cookie[:], i))) {
			t.Errorf("valid with byte %d changed", i)
		}
	}
}

func TestCookieJarIsConcurrent(t *testing.T) {
	jar := NewCookieJar(Key{1})
	var readers sync.WaitGroup
	for reader := range byte(4) {
		readers.Go(func() {
			ephemeral := bytesOf(Key{reader})
			for range 200 {
				if !jar.Valid(0, testAddr, ephemeral, jar.Make(0, testAddr, ephemeral)) {
					t.Error("a fresh cookie is not valid")
				}
			}
		})
	}
	readers.Wait()
}

func BenchmarkCookie(b *testing.B) {
	jar := NewCookieJar(Key{1})
	b.ReportAllocs()
	for b.Loop() {
		jar.Make(time.Minute, testAddr, testEphemeral)
	}
}
