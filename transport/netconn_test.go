package transport_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"go/build"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

// conformance runs the standard tests of a net.Conn, which need real time.
func conformance(t *testing.T, open func() (*transport.Listener, *transport.Conn, error)) {
	t.Parallel()
	nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
		l, client, err := open()
		if err != nil {
			return nil, nil, nil, err
		}
		server, err := l.Accept()
		return client, server, func() { server.Close(); client.Close(); l.Close() }, err
	})
}

func TestConformanceOnSockets(t *testing.T) {
	conformance(t, func() (*transport.Listener, *transport.Conn, error) {
		l, err := transport.Listen("udp", "127.0.0.1:0", nil)
		if err != nil {
			return nil, nil, err
		}
		c, err := transport.Dial("udp", l.Addr().String(), nil)
		return l, c, err
	})
}

func TestConformanceUnderLoss(t *testing.T) {
	conformance(t, func() (*transport.Listener, *transport.Conn, error) {
		client, server := netsim.Pair(roughen(200*time.Microsecond), 1)
		l, err := transport.NewListener(server, nil)
		if err != nil {
			return nil, nil, err
		}
		c, err := transport.DialPacketConn(context.Background(), client, l.Addr(), nil)
		return l, c, err
	})
}

// dialer returns a DialContext for net/http that counts its calls.
//
// Package http closes connections while it holds mutexes, and virtual time stands
// still for a goroutine that waits for one. With a shared socket, no Close waits.
func (w *world) dialer(path netsim.Path, dials *atomic.Int32) func(context.Context, string, string) (net.Conn, error) {
	shared := transport.NewEndpoint(w.network.NewHost(path).Socket(), nil)
	w.Cleanup(func() { shared.Close() })
	return func(ctx context.Context, _, _ string) (net.Conn, error) {
		dials.Add(1)
		return shared.Dial(ctx, w.listener.Addr(), nil)
	}
}

func fetch(client *http.Client, url string) ([]byte, error) {
	response, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// fetchSources fetches the files of Go's package net, and compares their hashes.
func fetchSources(t testing.TB, client *http.Client, base, pattern string) {
	files := must(filepath.Glob(filepath.Join(netSources, pattern)))(t)
	if len(files) == 0 {
		t.Skip("Go's sources are not installed")
	}
	var fetchers sync.WaitGroup
	for _, file := range files {
		want := sha256.Sum256(must(os.ReadFile(file))(t))
		fetchers.Go(func() {
			if got, err := fetch(client, base+"/"+filepath.Base(file)); err != nil || sha256.Sum256(got) != want {
				t.Errorf("%s: got %d wrong bytes, and error %v", file, len(got), err)
			}
		})
	}
	fetchers.Wait()
}

var netSources = filepath.Join(build.Default.GOROOT, "src", "net")

func fileServer(l net.Listener) *httptest.Server {
	return &httptest.Server{Listener: l, Config: &http.Server{Handler: http.FileServer(http.Dir(netSources))}}
}

// This is the swap that users make: only Listen and Dial differ from TCP.
func TestHTTPOnSocketsUnderLoss(t *testing.T) {
	t.Parallel()
	server := fileServer(listenLoopback(t, nil))
	relay := must(netsim.NewRelay(server.Listener.Addr().String(), roughen(time.Millisecond), 1))(t)
	defer relay.Close()
	server.Start()
	defer server.Close()

	client := &http.Client{Transport: &http.Transport{DialContext: new(transport.Dialer).DialContext, MaxConnsPerHost: 8, MaxIdleConnsPerHost: 8}}
	defer client.CloseIdleConnections()
	fetchSources(t, client, "http://"+relay.Addr().String(), "*.go")
	if _, down := relay.Stats(); down.Lost == 0 || down.Duplicated == 0 {
		t.Errorf("the path did no harm: %+v", down)
	}
}

func TestHTTPSKeepsOneConnectionAlive(t *testing.T) {
	simulate(t, nil, func(w *world) {
		server := fileServer(w.listener)
		server.StartTLS()
		defer server.Close()
		var dials atomic.Int32
		client := server.Client()
		pool := client.Transport.(*http.Transport)
		pool.DialContext, pool.MaxConnsPerHost = w.dialer(roughPath, &dials), 1

		const base = "https://example.com" // the name on httptest's certificate; the dialer ignores it
		fetchSources(w, client, base, "dial*.go")
		pass(2 * idleTimeout)
		fetchSources(w, client, base, "ip*.go")
		if n := dials.Load(); n != 1 {
			w.Errorf("%d connections were dialled, want 1", n)
		}
		client.CloseIdleConnections()
		pass(idleTimeout) // so that the server too has no Close that waits
	})
}

func TestHTTPShutdownFinishesRequestInFlight(t *testing.T) {
	simulate(t, nil, func(w *world) {
		body, started := noise(200<<10), make(chan struct{})
		server := &http.Server{Handler: http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			close(started)
			time.Sleep(2 * time.Second)
			_, _ = out.Write(body)
		})}
		served := background(func() error { return server.Serve(w.listener) })
		client := &http.Client{Transport: &http.Transport{DialContext: w.dialer(roughPath, new(atomic.Int32))}}
		defer client.CloseIdleConnections()
		fetched := background(func() error {
			got, err := fetch(client, "http://game/")
			if err == nil && sha256.Sum256(got) != sha256.Sum256(body) {
				return errors.New("wrong body")
			}
			return err
		})

		<-started
		noError(w, server.Shutdown(within(w, 30*time.Second)))
		wantError(w, <-served, http.ErrServerClosed)
		noError(w, <-fetched)
	})
}

func TestDeadlineWakesBlockedCall(t *testing.T) {
	expectTimeout := func(w *world, blocked <-chan error, setDeadline func(time.Time) error) {
		w.Helper()
		pass(5 * time.Second)
		if len(blocked) > 0 {
			w.Fatalf("the call did not block: %v", <-blocked)
		}
		noError(w, setDeadline(time.Now().Add(time.Hour)))
		noError(w, setDeadline(time.Now().Add(time.Second)))
		var err error
		if took := timed(func() { err = <-blocked }); took != time.Second {
			w.Errorf("the call woke after %v, want 1s", took)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || !errorAs[net.Error](w, err).Timeout() {
			w.Errorf("got error %v, want a timeout", err)
		}
		noError(w, setDeadline(time.Time{}))
	}
	simulateSession(t, cleanPath, nil, func(w *world, s session) {
		expectTimeout(w, background(func() error { return readError(s.client) }), s.client.SetReadDeadline)
		expectAlive(w, s.client, s.server)

		data, written := noise(4<<20), 0
		expectTimeout(w, background(func() (err error) {
			written, err = s.client.Write(data)
			return err
		}), s.client.SetWriteDeadline)
		// The count was exact if the rest follows with no gap and no overlap.
		rest := background(func() error { return errors.Join(errorOf(s.client.Write(data[written:])), s.client.CloseWrite()) })
		expectStream(w, s.server, data)
		noError(w, <-rest)
	})
}

func TestConcurrentWritesDoNotInterleave(t *testing.T) {
	simulateSession(t, cleanPath, nil, func(w *world, s session) {
		const writers, size = 3, 400 << 10 // each outgrows the send queue
		for i := range writers {
			data := make([]byte, size)
			for j := range data {
				data[j] = byte(i)
			}
			go s.client.Write(data) //nolint:errcheck // the reader finds any shortfall
		}
		got := make([]byte, size)
		for range writers {
			must(io.ReadFull(s.server, got))(w)
			for at, b := range got {
				if b != got[0] {
					w.Fatalf("another write cut in at byte %d", at)
				}
			}
		}
	})
}

func TestRemoteAddrNeverChanges(t *testing.T) {
	simulateSession(t, cleanPath, nil, func(w *world, s session) {
		want := s.socket.PublicAddr().String()
		s.host.Roam()
		expectAlive(w, s.client, s.server)
		pass(time.Second)
		if got, ok := s.server.RemoteAddr().(*net.UDPAddr); !ok || got.String() != want {
			w.Errorf("RemoteAddr = %#v, want %s", s.server.RemoteAddr(), want)
		}
		if got := s.client.RemoteAddr().String(); got != s.server.LocalAddr().String() {
			w.Errorf("the client's RemoteAddr is %s, the server's LocalAddr %s", got, s.server.LocalAddr())
		}
	})
}
