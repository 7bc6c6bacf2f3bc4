package secure

import (
	"bytes"
	"fmt"

	"github.com/flynn/noise"
)

// The handshake is Noise_NX_25519_AESGCM_SHA256:
//
//	hello:   -> e
//	welcome: <- e, ee, s, es
//
// These are the bytes that each message adds to its payload.
const (
	HelloOverhead   = KeySize
	WelcomeOverhead = KeySize + (KeySize + TagSize) + TagSize
)

// Secrets are a connection's first traffic secrets, named for who sends with them.
type Secrets struct{ Client, Server Key }

// An Initiator is the client's side of a handshake.
//
// It keeps the handshake's inputs and not its state, because reading a forged
// welcome can leave a noise.HandshakeState unable to read the real one.
type Initiator struct {
	ephemeral Key
	prologue  []byte
	hello     []byte
}

// NewInitiator starts a handshake. The ephemeral key must be fresh random bytes.
// The payload travels in the clear; a welcome proves that the server saw both it
// and the prologue unaltered.
func NewInitiator(ephemeral Key, prologue, payload []byte) (*Initiator, error) {
	i := &Initiator{ephemeral: ephemeral, prologue: bytes.Clone(prologue)}
	_, hello, err := i.start(payload)
	if err != nil {
		return nil, err
	}
	i.hello = hello
	return i, nil
}

// Hello returns the first message, which the caller must not modify.
func (i *Initiator) Hello() []byte { return i.hello }

// Finish reads a candidate for the second message. Whoever wrote it holds the
// private half of serverKey; whether to trust that key is the caller's decision.
// Finish changes nothing, so it may be called for one candidate after another.
func (i *Initiator) Finish(welcome []byte) (secrets Secrets, serverKey Key, payload []byte, err error) {
	if len(welcome) < WelcomeOverhead { // not worth a key agreement
		return Secrets{}, Key{}, nil, fmt.Errorf("reading welcome: %w", noise.ErrShortMessage)
	}
	state, _, err := i.start(i.hello[HelloOverhead:])
	if err != nil {
		return Secrets{}, Key{}, nil, err
	}
	payload, client, server, err := state.ReadMessage(nil, welcome)
	if err != nil {
		return Secrets{}, Key{}, nil, fmt.Errorf("reading welcome: %w", err)
	}
	return Secrets{Client: client.UnsafeKey(), Server: server.UnsafeKey()}, Key(state.PeerStatic()), payload, nil
}

// start runs the handshake as far as the hello.
func (i *Initiator) start(payload []byte) (state *noise.HandshakeState, hello []byte, err error) {
	state = newHandshake(noise.Config{Initiator: true, Prologue: i.prologue}, i.ephemeral)
	if hello, _, _, err = state.WriteMessage(nil, payload); err != nil {
		return nil, nil, fmt.Errorf("writing hello: %w", err)
	}
	return state, hello, nil
}

// Respond is the server's whole side of a handshake: it answers hello with a
// welcome that carries payload, encrypted. The ephemeral key must be fresh random
// bytes. The hello's own payload is plaintext at hello[HelloOverhead:].
func Respond(static KeyPair, ephemeral Key, prologue, hello, payload []byte) (welcome []byte, secrets Secrets, err error) {
	state := newHandshake(noise.Config{
		Prologue:      prologue,
		StaticKeypair: noise.DHKey{Private: static.Private[:], Public: static.Public[:]},
	}, ephemeral)
	if _, _, _, err = state.ReadMessage(nil, hello); err != nil {
		return nil, Secrets{}, fmt.Errorf("reading hello: %w", err)
	}
	welcome, client, server, err := state.WriteMessage(nil, payload)
	if err != nil {
		return nil, Secrets{}, fmt.Errorf("writing welcome: %w", err)
	}
	return welcome, Secrets{Client: client.UnsafeKey(), Server: server.UnsafeKey()}, nil
}

// newHandshake completes config with what both sides share.
func newHandshake(config noise.Config, ephemeral Key) *noise.HandshakeState {
	config.Pattern = noise.HandshakeNX
	config.CipherSuite = noise.NewCipherSuite(noise.DH25519, noise.CipherAESGCM, noise.HashSHA256)
	config.Random = bytes.NewReader(ephemeral[:]) // all that noise draws is the ephemeral key
	return must(noise.NewHandshakeState(config))
}
