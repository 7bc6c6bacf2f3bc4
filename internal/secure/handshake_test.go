package secure

import (
	"bytes"
	"encoding/hex"
	"testing"
)

var (
	testStatic   = NewKeyPair(Key{1, 1})
	testPrologue = []byte("prologue")
)

// handshake runs an exchange up to the point where the client holds a welcome.
func handshake(tb testing.TB) (initiator *Initiator, welcome []byte, secrets Secrets) {
	tb.Helper()
	initiator, err := NewInitiator(Key{2, 2}, testPrologue, []byte("from client"))
	if err != nil {
		tb.Fatal(err)
	}
	welcome, secrets, err = Respond(testStatic, Key{3, 3}, testPrologue, initiator.Hello(), []byte("from server"))
	if err != nil {
		tb.Fatal(err)
	}
	return initiator, welcome, secrets
}

func TestKeyPairMatchesRFC7748(t *testing.T) {
	private, _ := hex.DecodeString("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a")
	const want = "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"
	if pair := NewKeyPair(Key(private)); hex.EncodeToString(pair.Public[:]) != want {
		t.Errorf("public key = %x, want %s", pair.Public, want)
	}
}

func TestHandshakeAgrees(t *testing.T) {
	initiator, welcome, want := handshake(t)
	if got := string(initiator.Hello()[HelloOverhead:]); got != "from client" {
		t.Errorf("hello's payload = %q", got)
	}
	if got := len(welcome) - len("from server"); got != WelcomeOverhead {
		t.Errorf("welcome adds %d bytes, want %d", got, WelcomeOverhead)
	}
	if bytes.Contains(welcome, []byte("from server")) || bytes.Contains(welcome, testStatic.Public[:]) {
		t.Error("welcome shows its payload or the server's key in the clear")
	}
	secrets, serverKey, payload, err := initiator.Finish(welcome)
	if err != nil {
		t.Fatal(err)
	}
	if secrets != want || secrets.Client == secrets.Server {
		t.Errorf("client's secrets = %x, server's = %x; want the same two different keys", secrets, want)
	}
	if serverKey != testStatic.Public || string(payload) != "from server" {
		t.Errorf("Finish gave key %x and payload %q", serverKey, payload)
	}
}

func TestBadWelcomesSpoilNothing(t *testing.T) {
	initiator, welcome, want := handshake(t)
	bad := map[string][]byte{
		"empty":          nil,
		"short":          welcome[:WelcomeOverhead-1],
		"cut":            welcome[:len(welcome)-1],
		"extended":       append(bytes.Clone(welcome), 0),
		"low-order key":  append(make([]byte, KeySize), welcome[KeySize:]...),
		"bad ephemeral":  flipBit(welcome, 0),
		"bad static key": flipBit(welcome, KeySize),
		"bad payload":    flipBit(welcome, WelcomeOverhead-TagSize),
	}
	for name, candidate := range bad {
		if _, _, _, err := initiator.Finish(candidate); err == nil {
			t.Errorf("%s: accepted", name)
		}
		if got, _, _, err := initiator.Finish(welcome); err != nil || got != want {
			t.Errorf("%s: the real welcome then gave %x, %v", name, got, err)
		}
	}
}

func TestWelcomeCoversWhatWasSentInTheClear(t *testing.T) {
	initiator, _, _ := handshake(t)
	for name, seen := range map[string]struct{ prologue, hello []byte }{
		"prologue": {flipBit(testPrologue, 0), initiator.Hello()},
		"payload":  {testPrologue, flipBit(initiator.Hello(), HelloOverhead)},
	} {
		welcome, _, err := Respond(testStatic, Key{3, 3}, seen.prologue, seen.hello, nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, _, _, err := initiator.Finish(welcome); err == nil {
			t.Errorf("an altered %s went unnoticed", name)
		}
	}
}

func TestPublicKeyAloneCannotPoseAsServer(t *testing.T) {
	initiator, _, _ := handshake(t)
	impostor := KeyPair{Private: Key{9, 9}, Public: testStatic.Public}
	welcome, _, err := Respond(impostor, Key{3, 3}, testPrologue, initiator.Hello(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, _, _, err := initiator.Finish(welcome); err == nil {
		t.Error("accepted a welcome made without the private key")
	}
}

func TestRespondRejectsBadHellos(t *testing.T) {
	for name, hello := range map[string][]byte{
		"short":         make([]byte, HelloOverhead-1),
		"low-order key": make([]byte, HelloOverhead),
	} {
		if _, _, err := Respond(testStatic, Key{3, 3}, testPrologue, hello, nil); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func flipBit(b []byte, index int) []byte {
	b = bytes.Clone(b)
	b[index] ^= 1
	return b
}

func BenchmarkRespond(b *testing.B) {
	initiator, _, _ := handshake(b)
	for b.Loop() {
		if _, _, err := Respond(testStatic, Key{3, 3}, testPrologue, initiator.Hello(), nil); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkFinish(b *testing.B) {
	initiator, welcome, _ := handshake(b)
	for b.Loop() {
		if _, _, _, err := initiator.Finish(welcome); err != nil {
			b.Fatal(err)
		}
	}
}
