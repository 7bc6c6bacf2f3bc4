package contender

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/juju/ratelimit"
	"github.com/xtaci/kcp-go/v5"
)

// socketBuffer matches what quic-go and Ticklane ask of the kernel by themselves.
const socketBuffer = 7 << 20

// kcpSettings are what varies between the kcp-go contenders. All are in kcp-go's
// fastest mode (no delay, a 10 ms timer, resend after two later acks, no
// congestion control), with AES-128-GCM.
type kcpSettings struct {
	dataShards, parityShards int
	window                   int     // packets
	bulk                     bool    // stream mode, with the largest datagrams that fit 1,500 bytes
	megabits                 float64 // a second; zero is no limit
}

// KCP returns kcp-go as it is set up for games.
func KCP() Contender { return kcpSettings{window: 256}.contender("kcp-go", 1.5) }

// KCPWithFEC returns KCP with Reed-Solomon blocks of the given shape.
func KCPWithFEC(data, parity int) Contender {
	settings := kcpSettings{dataShards: data, parityShards: parity, window: 256}
	return settings.contender(fmt.Sprintf("kcp-go %d+%d", data, parity), 1.5+0.75*float64(parity)/float64(data))
}

// KCPTuned returns kcp-go set up for downloads on one known link, with a window
// in packets and a rate limit in Mbit/s (zero for none).
func KCPTuned(window int, megabits float64) Contender {
	return kcpSettings{window: window, bulk: true, megabits: megabits}.contender("kcp-go tuned", 1.5)
}

func (s kcpSettings) contender(name string, load float64) Contender {
	// Its scheduler runs tasks up to 5 ms early, so it spins on a session whose
	// retransmission is due sooner than that.
	return Contender{Name: name, Load: load, Spins: true, Listen: s.listen, Dial: s.dial}
}

// ConfineSpinning gives kcp-go one timer goroutine in place of two, so that its
// busy-waiting leaves a core to the simulated links. No session may be open
// during this call, or the call of restore.
func ConfineSpinning() (restore func()) {
	usual, single := kcp.SystemTimedSched, kcp.NewTimedSched(1)
	kcp.SystemTimedSched = single
	return func() {
		single.Close()
		kcp.SystemTimedSched = usual
	}
}

// kcpCipher has a fixed key: kcp-go has no key exchange.
func kcpCipher() (kcp.BlockCrypt, error) { return kcp.NewAESGCMCrypt(make([]byte, 16)) }

func (s kcpSettings) apply(session *kcp.UDPSession) {
	session.SetNoDelay(1, 10, 2, 1)
	session.SetWindowSize(s.window, s.window)
	if s.bulk {
		session.SetStreamMode(true) //nolint:staticcheck // deprecated, but it is what fills every packet
		session.SetMtu(1472)
	}
	if s.megabits > 0 {
		// SetRateLimit would allow a whole second's data in one burst.
		const burst = 16 << 10
		session.SetBucket(ratelimit.NewBucketWithRate(s.megabits*1e6/8, burst))
	}
}

func (s kcpSettings) dial(_ context.Context, addr string) (Conn, error) {
	cipher, err := kcpCipher()
	if err != nil {
		return nil, err
	}
	session, err := kcp.DialWithOptions(addr, cipher, s.dataShards, s.parityShards)
	if err != nil {
		return nil, err
	}
	s.apply(session)
	return session, errors.Join(session.SetReadBuffer(socketBuffer), session.SetWriteBuffer(socketBuffer))
}

type kcpListener struct {
	settings kcpSettings
	listener *kcp.Listener

	mu       sync.Mutex
	sessions []*kcp.UDPSession
}

func (s kcpSettings) listen() (Listener, error) {
	cipher, err := kcpCipher()
	if err != nil {
		return nil, err
	}
	l, err := kcp.ListenWithOptions(loopback, cipher, s.dataShards, s.parityShards)
	if err != nil {
		return nil, err
	}
	return &kcpListener{settings: s, listener: l}, errors.Join(l.SetReadBuffer(socketBuffer), l.SetWriteBuffer(socketBuffer))
}

func (l *kcpListener) Addr() string { return l.listener.Addr().String() }

func (l *kcpListener) Accept(ctx context.Context) (Conn, error) { return l.accept(ctx) }

func (l *kcpListener) accept(ctx context.Context) (*kcp.UDPSession, error) {
	defer context.AfterFunc(ctx, func() { _ = l.listener.Close() })()
	session, err := l.listener.AcceptKCP()
	if err != nil {
		return nil, err
	}
	l.settings.apply(session)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sessions = append(l.sessions, session)
	return session, nil
}

func (l *kcpListener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, session := range l.sessions {
		_ = session.Close()
	}
	return l.listener.Close()
}

// A kcpMember is a session served by EchoLoop.
type kcpMember struct {
	session *kcp.UDPSession
	queued  atomic.Bool
}

func (l *kcpListener) EchoLoop(ctx context.Context, count func(int)) error {
	// Each member is queued at most once, so the notification never blocks.
	const maxMembers = 1 << 16
	ready := make(chan *kcpMember, maxMembers)
	go func() {
		for range maxMembers {
			session, err := l.accept(ctx)
			if err != nil {
				return
			}
			m := &kcpMember{session: session}
			notify := func() {
				if !m.queued.Swap(true) {
					ready <- m
				}
			}
			session.SetReadNotify(notify)
			notify()
		}
	}()
	buf := make([]byte, 2048)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case m := <-ready:
			m.queued.Store(false)
			for n, _ := m.session.TryRead(buf); n > 0; n, _ = m.session.TryRead(buf) {
				if _, err := m.session.Write(buf[:n]); err == nil {
					count(n)
				}
			}
		}
	}
}
