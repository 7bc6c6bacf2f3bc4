package transport_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

// admitByToken takes the token for the identity, but for a few that are commands.
func admitByToken(ctx context.Context, a *transport.Applicant) (string, error) {
	switch string(a.Token) {
	case "banned":
		return "", fmt.Errorf("checking the list: %w", transport.Refuse(403, "banned until May"))
	case "broken":
		return "", errors.New("the database's password is wrong")
	case "slow":
		time.Sleep(5 * time.Second)
	case "stuck":
		<-ctx.Done()
		time.Sleep(time.Second)
	}
	return string(a.Token), nil
}

func (w *world) withToken(token string) *transport.Config {
	return &transport.Config{Token: []byte(token), ServerKeys: []transport.PublicKey{w.listener.PublicKey()}}
}

func TestAdmitSeesTokenAndProtocol(t *testing.T) {
	applicants := make(chan transport.Applicant, 2)
	simulate(t, &transport.Config{Admit: func(_ context.Context, a *transport.Applicant) (string, error) {
		applicants <- *a
		return "ada", nil
	}}, func(w *world) {
		for _, size := range []int{0, 1, 1500, 4096} {
			config := w.withToken(string(noise(size)))
			config.Protocol = "chess/2"
			s := w.connect(roughPath, config)
			a := <-applicants
			if !bytes.Equal(a.Token, config.Token) || a.Protocol != "chess/2" || a.Addr.String() != s.socket.PublicAddr().String() {
				w.Errorf("Admit saw %v with protocol %q and %d of %d bytes of token", a.Addr, a.Protocol, len(a.Token), size)
			}
			if s.server.Identity() != "ada" || s.server.Protocol() != "chess/2" {
				w.Errorf("the connection has identity %q and protocol %q", s.server.Identity(), s.server.Protocol())
			}
		}
		if pass(idleTimeout); len(applicants) > 0 {
			w.Error("Admit was called twice for one client")
		}
	})
}

func TestLargestTokenTakesNoExtraRoundTrip(t *testing.T) {
	simulate(t, nil, func(w *world) {
		if took := timed(func() { w.connect(cleanPath, w.withToken(string(noise(4096)))) }); took >= 2*roundTrip+oneWay {
			w.Errorf("connecting took %v", took)
		}
	})
}

func TestNothingTravelsInTheClear(t *testing.T) {
	const secret = "correct horse battery staple"
	simulate(t, nil, func(w *world) {
		s, tape := w.connectTaped(w.withToken(secret))
		noError(w, transfer(s.client, s.server, []byte(secret)))
		noError(w, s.client.CloseWithError(1, secret))
		pass(time.Second)
		if bytes.Contains(bytes.Join(tape(), nil), []byte(secret[:8])) {
			w.Error("the secret can be read on the wire")
		}
	})
}

func TestRefusalReachesDial(t *testing.T) {
	simulate(t, &transport.Config{Admit: admitByToken}, func(w *world) {
		for range 20 {
			wantClose(w, errorOf(w.dial(roughPath, w.withToken("banned"))),
				transport.CloseError{Cause: transport.CauseApplication, Code: 403, Reason: "banned until May", Remote: true})
		}
		wantClose(w, errorOf(w.dial(cleanPath, w.withToken("broken"))), transport.CloseError{Cause: transport.CauseRefused, Remote: true})
		w.expectNoAccept(idleTimeout)
	})
}

func TestRefusalSurvivesOutage(t *testing.T) {
	simulate(t, &transport.Config{Admit: admitByToken}, func(w *world) {
		path := cleanPath
		path.Down.Outages = []netsim.Outage{{Start: roundTrip + oneWay/2, Length: 2 * time.Second}} // after the welcome
		wantCause(w, errorOf(w.dial(path, w.withToken("banned"))), transport.CauseApplication)
	})
}

func TestSlowAdmissionHoldsUpNobody(t *testing.T) {
	simulate(t, &transport.Config{Admit: admitByToken}, func(w *world) {
		var slow [20]<-chan error
		for i := range slow {
			slow[i] = background(func() error { return errorOf(w.dial(cleanPath, w.withToken("slow"))) })
		}
		pass(time.Second)
		took := timed(func() {
			s := w.connect(cleanPath, w.withToken("quick"))
			expectAlive(w, s.client, s.server)
		})
		if took > 3*roundTrip+frame {
			w.Errorf("a dial and an echo took %v", took)
		}
		for _, result := range slow {
			noError(w, <-result)
			if got := accept(w, w.listener).Identity(); got != "slow" {
				w.Errorf("Identity = %q", got)
			}
		}
	})
}

func TestAdmissionEndsWithItsDial(t *testing.T) {
	simulate(t, &transport.Config{Admit: admitByToken}, func(w *world) {
		config := w.withToken("stuck")
		config.HandshakeTimeout = time.Second
		_, err := w.dial(cleanPath, config)
		wantError(w, err, os.ErrDeadlineExceeded)
		wantMention(w, err, "admission")

		w.expectNoAccept(2 * time.Second) // though Admit has said yes by now
		if n := w.listener.Stats().Handshakes; n != 0 {
			w.Errorf("%d admissions are still under way", n)
		}
	})
}

func TestListenerCloseRefusesApplicants(t *testing.T) {
	simulate(t, &transport.Config{Admit: admitByToken}, func(w *world) {
		dialling := background(func() error { return errorOf(w.dial(cleanPath, w.withToken("stuck"))) })
		pass(time.Second)
		noError(w, w.listener.Close())
		wantCause(w, <-dialling, transport.CauseNotAccepting)
	})
}
