package metastore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The header of RFC 4121's wrap token: 05 04, flags, ff, a count of extra bytes, a rotation, and a sequence number.
const (
	headerLength = 16

	sentByServer = 1
	sealed       = 2
	serversKey   = 4
)

// gssContext is the client's side of Kerberos's GSS-API mechanism. gokrb5 has its messages, but does not check
// the server's reply, and does not encrypt.
type gssContext struct {
	request       []byte // the first token
	authenticator types.Authenticator

	key            []byte
	cipher         etype.EType
	keyFlag        byte // serversKey, if it has chosen one
	sent, received uint64
}

func newGSSContext(c *client.Client, service string) (*gssContext, error) {
	ticket, key, err := c.GetServiceTicket(service)
	if err != nil {
		return nil, err
	}
	token, err := spnego.NewKRB5TokenAPREQ(c, ticket, key,
		[]int{gssapi.ContextFlagMutual, gssapi.ContextFlagSequence, gssapi.ContextFlagInteg, gssapi.ContextFlagConf}, []int{flags.APOptionMutualRequired})
	if err != nil {
		return nil, err
	}
	g := &gssContext{}
	if g.request, err = token.Marshal(); err != nil {
		return nil, err
	}
	if err := token.APReq.DecryptAuthenticator(key); err != nil { // the only way to its time and its sequence number
		return nil, err
	}
	g.authenticator = token.APReq.Authenticator
	g.sent = uint64(g.authenticator.SeqNumber)
	return g, g.useKey(key)
}

func (g *gssContext) useKey(key types.EncryptionKey) (err error) {
	switch key.KeyType {
	case etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA256_128, etypeID.AES256_CTS_HMAC_SHA384_192:
		g.key = key.KeyValue
		g.cipher, err = crypto.GetEtype(key.KeyType)
		return err
	}
	return fmt.Errorf("the session's key has encryption type %d, and sluice needs AES; give the metastore's principal an AES key", key.KeyType)
}

// accept checks the server's reply, which only the holder of the service's key can make.
func (g *gssContext) accept(reply []byte) error {
	var token spnego.KRB5Token
	if err := token.Unmarshal(reply); err != nil {
		return err
	} else if !token.IsAPRep() {
		return errors.New("its answer is no AP-REP")
	}
	plain, err := g.decrypt(token.APRep.EncPart.Cipher, keyusage.AP_REP_ENCPART)
	if err != nil {
		return err
	}
	var part messages.EncAPRepPart
	if err := part.Unmarshal(plain); err != nil {
		return err
	}
	if !part.CTime.Equal(g.authenticator.CTime) || part.Cusec != g.authenticator.Cusec {
		return errors.New("its answer is to another login")
	}
	g.received = uint64(uint32(part.SequenceNumber))
	if len(part.Subkey.KeyValue) == 0 {
		return nil
	}
	g.keyFlag = serversKey
	return g.useKey(part.Subkey)
}

func (g *gssContext) checksumLength() int { return g.cipher.GetHMACBitLength() / 8 }

func (g *gssContext) decrypt(data []byte, usage uint32) ([]byte, error) {
	if len(data) < g.cipher.GetConfounderByteSize()+g.checksumLength() { // gokrb5 would panic
		return nil, errors.New("an encrypted message is cut short")
	}
	return g.cipher.DecryptMessage(g.key, data, usage)
}

// wrap signs a message, or encrypts it.
func (g *gssContext) wrap(message []byte, encrypt bool) ([]byte, error) {
	header := binary.BigEndian.AppendUint64([]byte{5, 4, g.keyFlag, 0xff, 0, 0, 0, 0}, g.sent)
	g.sent++
	if encrypt {
		header[2] |= sealed
		_, data, err := g.cipher.EncryptMessage(g.key, slices.Concat(message, header), keyusage.GSSAPI_INITIATOR_SEAL)
		return slices.Concat(header, data), err
	}
	checksum, err := g.cipher.GetChecksumHash(g.key, slices.Concat(message, header), keyusage.GSSAPI_INITIATOR_SEAL)
	binary.BigEndian.PutUint16(header[4:], uint16(len(checksum)))
	return slices.Concat(header, message, checksum), err
}

// unwrap returns the message in the server's next token.
func (g *gssContext) unwrap(token []byte, mustBeEncrypted bool) (message []byte, err error) {
	if len(token) <= headerLength || token[0] != 5 || token[1] != 4 || token[2]&sentByServer == 0 || token[3] != 0xff {
		return nil, errors.New("a message is not a server's Kerberos token")
	}
	header, data := bytes.Clone(token[:headerLength]), token[headerLength:]
	extra, rotation := int(binary.BigEndian.Uint16(header[4:])), int(binary.BigEndian.Uint16(header[6:]))%len(data)
	data = slices.Concat(data[rotation:], data[:rotation])
	clear(header[6:8]) // the rotation is not protected
	switch {
	case header[2]&sealed != 0:
		message, err = g.unseal(header, data, extra)
	case mustBeEncrypted:
		err = errors.New("a message is not encrypted, although that was agreed")
	default:
		message, err = g.verify(header, data, extra)
	}
	if err != nil {
		return nil, err
	} else if number := binary.BigEndian.Uint64(header[8:]); number != g.received {
		return nil, fmt.Errorf("message %d came in place of message %d", number, g.received)
	}
	g.received++
	return message, nil
}

var errChanged = errors.New("a message was changed on its way")

func (g *gssContext) unseal(header, data []byte, filler int) ([]byte, error) {
	plain, err := g.decrypt(data, keyusage.GSSAPI_ACCEPTOR_SEAL)
	if err != nil || len(plain) < filler+headerLength || !bytes.HasSuffix(plain, header) {
		return nil, errChanged
	}
	return plain[:len(plain)-filler-headerLength], nil
}

func (g *gssContext) verify(header, data []byte, checksumLength int) ([]byte, error) {
	if checksumLength != g.checksumLength() || len(data) < checksumLength {
		return nil, errChanged
	}
	message, checksum := data[:len(data)-checksumLength], data[len(data)-checksumLength:]
	clear(header[4:6])
	if !g.cipher.VerifyChecksum(g.key, slices.Concat(message, header), checksum, keyusage.GSSAPI_ACCEPTOR_SEAL) {
		return nil, errChanged
	}
	return message, nil
}
