package security_test

import (
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/keytab"

	"sluice/e2e/harness"
)

// secrets returns the passwords, keys and tokens that env gives to sluice.
func secrets(t *testing.T, env harness.Env) (all []string) {
	for _, name := range []string{"SLUICE_KAFKA_SASL_PASSWORD", "SLUICE_KAFKA_SASL_CLIENT_SECRET"} {
		if env[name] != "" {
			all = append(all, env[name])
		}
	}
	if env["SLUICE_KAFKA_SASL_MECHANISM"] == "OAUTHBEARER" {
		all = append(all, tokenHeader)
	}
	if path := env["SLUICE_KAFKA_SASL_PASSWORD_FILE"]; path != "" {
		all = append(all, strings.TrimSpace(read(t, path)))
	}
	if path := env["SLUICE_KAFKA_TLS_KEY_FILE"]; path != "" {
		all = append(all, strings.Split(read(t, path), "\n")[1:3]...)
	}
	if path := env["SLUICE_KAFKA_SASL_KEYTAB"]; path != "" {
		keys, err := keytab.Load(path)
		harness.Must(t, err)
		for _, entry := range keys.Entries {
			all = append(all, string(entry.Key.KeyValue))
		}
	}
	return all
}

func wantNoSecret(t *testing.T, env harness.Env, place, text string) {
	t.Helper()
	for _, secret := range secrets(t, env) {
		for _, form := range []string{secret, hex.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte(secret))} {
			if strings.Contains(text, form) {
				t.Errorf("%s shows the secret %q", place, form)
			}
		}
	}
}

func get(t *testing.T, s *harness.Sluice, path string) (status int, body string) {
	t.Helper()
	s.Metrics(t) // waits for the admin server
	response, err := http.Get("http://" + s.Env["SLUICE_ADMIN_ADDR"] + path)
	harness.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return response.StatusCode, string(text)
}

// wantDiscretion searches everything that a running agent shows.
func wantDiscretion(t *testing.T, s *harness.Sluice) {
	t.Helper()
	for _, path := range []string{"/metrics", "/", "/page/state", "/healthz", "/readyz"} {
		status, body := get(t, s, path)
		if status != http.StatusOK && path != "/readyz" {
			t.Errorf("%s: status %d", path, status)
		}
		wantNoSecret(t, s.Env, path, body)
	}
	if len(s.LogLines("kafka client", "opening connection")) == 0 {
		t.Error("the log lacks the Kafka client's trace, so searching it proves little")
	}
	wantNoSecret(t, s.Env, "the log", s.Log())
}
