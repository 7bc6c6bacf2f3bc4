package transport_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ticklane/ticklane/transport"
)

// Alice's keys in RFC 7748, section 6.1.
const (
	alicePrivate = "ticklane-private-77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a"
	alicePublic  = "ticklane-public-8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"
)

func ExampleLoadKey() {
	dir, err := os.MkdirTemp("", "keys")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "server.key")

	// The first start makes a key, and later ones find it.
	key, err := transport.LoadKey(path)
	if errors.Is(err, os.ErrNotExist) {
		key = transport.GenerateKey()
		err = transport.SaveKey(path, key)
	}
	if err != nil {
		fmt.Println(err)
		return
	}

	// Clients are shipped with the public half, as text.
	pin, err := transport.ParsePublicKey(key.Public().String())
	fmt.Println(pin == key.Public(), err)
	// Output: true <nil>
}

func TestKeysInConfigurationFiles(t *testing.T) {
	var config struct {
		Key transport.PrivateKey
		Pin transport.PublicKey
	}
	if err := json.Unmarshal(fmt.Appendf(nil, `{"Key": %q, "Pin": %q}`, alicePrivate, alicePublic), &config); err != nil {
		t.Fatal(err)
	}
	if config.Key.Public() != config.Pin || config.Key.Export() != alicePrivate {
		t.Errorf("read %s and %s", config.Key.Export(), config.Pin)
	}
	if text, err := json.Marshal(config.Pin); err != nil || string(text) != `"`+alicePublic+`"` {
		t.Errorf("the public key encodes as %s, %v", text, err)
	}
	if text, err := json.Marshal(config); err == nil || !strings.Contains(err.Error(), "Export") {
		t.Errorf("the private key encodes as %s, %v; want an error that names Export", text, err)
	}
	if config.Key.UnmarshalText(nil) == nil || config.Pin.UnmarshalText(nil) == nil ||
		config.Key.Export() != alicePrivate || config.Pin.String() != alicePublic {
		t.Error("bad text must fail and leave the key as it was")
	}
}

func TestKeyErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"\r\n":                               "empty",
		alicePublic:                          "this is a public key",
		alicePrivate[17:]:                    `starts with "ticklane-private-"`,
		alicePrivate[:80]:                    "found 63",
		alicePrivate + "00":                  "found 66",
		alicePrivate[:80] + "g":              "not a hexadecimal digit",
		alicePrivate + "\n" + alicePrivate:   "several lines",
		transport.PrivateKey{}.Export():      "all zeros",
		"\xff\xfet\x00i\x00c\x00k\x00l\x00a": "UTF-8",
	} {
		_, err := transport.ParsePrivateKey(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "77076d") {
			t.Errorf("ParsePrivateKey(%q) = %v, want %q and no part of the key", text, err, want)
		}
	}
	_, err := transport.ParsePublicKey(alicePrivate)
	if err == nil || !strings.Contains(err.Error(), "this is a private key") || strings.Contains(err.Error(), "77076d") {
		t.Errorf("ParsePublicKey of a private key = %v", err)
	}
}

func TestLoadKeyAsEditorsSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server.key")
	for _, text := range []string{
		alicePrivate,
		alicePrivate + "\r\n",
		"\ufeff" + alicePrivate + "\r\n",
		"\n\t " + alicePrivate + " \u00a0\n\n",
		alicePrivate[:17] + strings.ToUpper(alicePrivate[17:]),
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if key, err := transport.LoadKey(path); err != nil || key.Public().String() != alicePublic {
			t.Errorf("LoadKey of %q = %v, %v", text, key, err)
		}
	}
}

func TestSaveKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server.key")
	if err := transport.SaveKey(path, transport.PrivateKey{}); err == nil {
		t.Error("saved the zero key")
	}
	key := transport.GenerateKey()
	if err := transport.SaveKey(path, key); err != nil {
		t.Fatal(err)
	}
	if err := transport.SaveKey(path, transport.GenerateKey()); !errors.Is(err, os.ErrExist) {
		t.Errorf("saving over a key = %v, want os.ErrExist", err)
	}
	if got, err := transport.LoadKey(path); err != nil || got != key {
		t.Errorf("LoadKey = %v, %v; want %v", got, err, key)
	}
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("mode = %v, want 0600", info.Mode())
	}
}

func TestPrivateKeyIsNeverPrinted(t *testing.T) {
	key, err := transport.ParsePrivateKey(alicePrivate)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	keys := []transport.PrivateKey{key}
	for _, value := range []any{key, &key, keys, struct{ Keys []transport.PrivateKey }{keys}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			fmt.Fprintf(&out, verb+"\n", value)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("start", "key", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("start", "key", value)
	}
	for line := range strings.Lines(out.String()) {
		if !strings.Contains(line, alicePublic) && !strings.Contains(line, "never encoded") {
			t.Errorf("neither the public half nor a refusal: %s", line)
		}
		for _, leak := range []string{"77076d", "119 7 109", "119,7,109", "0x77, 0x7"} {
			if strings.Contains(line, leak) {
				t.Errorf("leaked: %s", line)
			}
		}
	}
}
