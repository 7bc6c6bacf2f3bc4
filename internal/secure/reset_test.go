package secure

import "testing"

func TestResetProofDependsOnEveryInput(t *testing.T) {
	secret := ResetSecret(Key{1}, "eu-1", 7)
	want := ResetProof(secret, 1, 2)
	if ResetProof(ResetSecret(Key{1}, "eu-1", 7), 1, 2) != want {
		t.Error("a restarted server gives another proof")
	}
	for name, other := range map[string][16]byte{
		"key":      ResetProof(ResetSecret(Key{2}, "eu-1", 7), 1, 2),
		"instance": ResetProof(ResetSecret(Key{1}, "eu-2", 7), 1, 2),
		"id":       ResetProof(ResetSecret(Key{1}, "eu-1", 8), 1, 2),
		"number":   ResetProof(secret, 2, 2),
		"tail":     ResetProof(secret, 1, 3),
	} {
		if other == want {
			t.Errorf("the proof ignores the %s", name)
		}
	}
}

func BenchmarkReset(b *testing.B) {
	for b.Loop() {
		ResetProof(ResetSecret(Key{1}, "eu-1", 7), 1, 2)
	}
}
