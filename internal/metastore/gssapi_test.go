package metastore

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The real metastores in e2e/metastore show that the tokens are right. These tests make those that no good server sends.

var loginTime = time.Date(2024, 3, 5, 7, 8, 9, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contextWithKey(t testing.TB, fill byte) *gssContext {
	g := &gssContext{authenticator: types.Authenticator{CTime: loginTime, Cusec: 7}}
	must(t, g.useKey(types.EncryptionKey{KeyType: etypeID.AES128_CTS_HMAC_SHA1_96, KeyValue: bytes.Repeat([]byte{fill}, 16)}))
	return g
}

func serversToken(t testing.TB, number uint64, message string, encrypt bool, rotation int) []byte {
	g, header := contextWithKey(t, 1), binary.BigEndian.AppendUint64([]byte{5, 4, sentByServer, 0xff, 0, 0, 0, 0}, number)
	var data []byte
	var err error
	if encrypt {
		header[2] |= sealed
		_, data, err = g.cipher.EncryptMessage(g.key, append([]byte(message), header...), keyusage.GSSAPI_ACCEPTOR_SEAL)
	} else {
		data, err = g.cipher.GetChecksumHash(g.key, append([]byte(message), header...), keyusage.GSSAPI_ACCEPTOR_SEAL)
		header[5], data = byte(len(data)), append([]byte(message), data...)
	}
	must(t, err)
	header[7] = byte(rotation)
	return slices.Concat(header, data[len(data)-rotation:], data[:len(data)-rotation])
}

func serversReply(t testing.TB, g *gssContext, part messages.EncAPRepPart) []byte {
	plain, err := asn1.Marshal(part)
	must(t, err)
	_, cipher, err := g.cipher.EncryptMessage(g.key, asn1tools.AddASNAppTag(plain, asnAppTag.EncAPRepPart), keyusage.AP_REP_ENCPART)
	must(t, err)
	body, err := asn1.Marshal(messages.APRep{PVNO: 5, MsgType: msgtype.KRB_AP_REP, EncPart: types.EncryptedData{EType: g.cipher.GetETypeID(), Cipher: cipher}})
	must(t, err)
	mechanism, err := asn1.Marshal(gssapi.OIDKRB5.OID())
	must(t, err)
	return asn1tools.AddASNAppTag(slices.Concat(mechanism, []byte{2, 0}, asn1tools.AddASNAppTag(body, asnAppTag.APREP)), 0)
}

func TestOnlyTheServersOwnReplyIsAccepted(t *testing.T) {
	right := messages.EncAPRepPart{CTime: loginTime, Cusec: 7, SequenceNumber: 9, Subkey: types.EncryptionKey{KeyType: etypeID.AES256_CTS_HMAC_SHA1_96, KeyValue: make([]byte, 32)}}
	g := contextWithKey(t, 1)
	if g.accept(serversReply(t, contextWithKey(t, 2), right)) == nil {
		t.Error("it accepts another key")
	}
	if g.accept(serversReply(t, g, messages.EncAPRepPart{CTime: loginTime, Cusec: 8})) == nil {
		t.Error("it accepts the reply to another login")
	}
	if err := g.accept(serversReply(t, g, right)); err != nil || g.received != 9 || len(g.key) != 32 || g.keyFlag != serversKey {
		t.Errorf("got %+v, %v", g, err)
	}
}

func TestTokensAreCheckedInEveryBit(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		g, token := contextWithKey(t, 1), serversToken(t, 0, "a message", encrypt, 12)
		for bit := range 8 * len(token) {
			changed := bytes.Clone(token)
			changed[bit/8] ^= 1 << (bit % 8)
			if _, err := g.unwrap(changed, false); err == nil {
				t.Fatalf("it takes a change of bit %d", bit)
			}
		}
		if _, err := contextWithKey(t, 1).unwrap(token, true); (err == nil) != encrypt {
			t.Errorf("where encryption is agreed: %v", err)
		}
		if message, err := g.unwrap(token, false); string(message) != "a message" {
			t.Errorf("got %q, %v", message, err)
		}
		if _, err := g.unwrap(token, false); err == nil {
			t.Error("it takes a token twice")
		}
	}
}

// FuzzServersSide changes all that a server sends, from the login to a message. Without the key, nothing else can be said.
func FuzzServersSide(f *testing.F) {
	const message = "a message"
	for _, offer := range []byte{protectIntegrity, protectNothing | protectPrivacy} {
		frame := serversToken(f, 1, message, offer != protectIntegrity, 0)
		session := slices.Concat(
			saslMessage(saslOK, serversReply(f, contextWithKey(f, 1), messages.EncAPRepPart{CTime: loginTime, Cusec: 7})),
			saslMessage(saslOK, serversToken(f, 0, string([]byte{offer, 1, 0, 0}), false, 0)),
			saslMessage(saslComplete, nil), saslMessage(0, frame)[1:])
		if got := readSession(f, session); got != message {
			f.Fatalf("got %q", got)
		}
		f.Add(session)
	}
	f.Fuzz(func(t *testing.T, session []byte) {
		if got := readSession(t, session); got != "" && got != message {
			t.Errorf("got %q", got)
		}
	})
}

func readSession(t testing.TB, session []byte) string {
	f := &frames{answers: bytes.NewReader(session), requests: io.Discard, gss: contextWithKey(t, 1)}
	if f.negotiate() != nil {
		return ""
	}
	text, _ := io.ReadAll(f)
	return string(text)
}
