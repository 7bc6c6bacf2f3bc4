package secure

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
)

// ResetSecret returns the secret with which a server can later disown the
// connection that it numbered id, having kept nothing but its key and name.
//
// The instance name keeps servers that share a key from answering for each
// other's connections (RFC 9000, section 21.11).
func ResetSecret(private Key, instance string, id uint32) [16]byte {
	info := string(binary.BigEndian.AppendUint32(nil, id)) + instance
	return [16]byte(must(hkdf.Key(sha256.New, private[:], []byte("ticklane1 reset"), info, 16)))
}

// ResetProof returns what a reset carries in answer to one packet, given the low
// bits of that packet's number and its last 8 bytes, big endian.
//
// The secret itself is never sent in the clear. Ids recur, so a secret drawn from
// the server today would reset whoever holds its id tomorrow; a proof is good
// only for a packet whose tag the asker already knew.
func ResetProof(secret [16]byte, number uint16, tail uint64) [16]byte {
	mac := hmac.New(sha256.New, secret[:])
	mac.Write(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(nil, number), tail))
	return [16]byte(mac.Sum(nil))
}
