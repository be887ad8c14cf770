package convert

import (
	"strings"
	"testing"
)

func TestAnOAuthLoginIsCarriedOver(t *testing.T) {
	const login = `R.interceptors =
K.path = /logs
C.security.protocol = SASL_SSL
C.sasl.mechanism = OAUTHBEARER
C.sasl.login.callback.handler.class = org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler
C.sasl.oauthbearer.token.endpoint.url = https://login.example.com/token
C.sasl.jaas.config = org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required clientId="flume" clientSecret="hush" \
  scope="logs" extension_logicalCluster="lkc-1" extension_identityPoolId="pool-1" ssl.truststore.location="/etc/ca.pem";
`
	prefixes := strings.NewReplacer("\nR.", "\na.sources.r.", "\nI.", "\na.sources.r.interceptors.", "\nK.", "\na.sinks.k.hdfs.", "\nC.", "\na.sources.r.kafka.consumer.")
	for _, c := range []struct{ more, blocked, want string }{
		{want: "EXTENSIONS=logicalCluster=lkc-1,identityPoolId=pool-1 OAUTH_URL=https://login.example.com/token CLIENT_ID=flume CLIENT_SECRET=hush OAUTH_SCOPE=logs OAUTH_CA_FILE=/etc/ca.pem"},
		{more: "C.sasl.oauthbearer.token.endpoint.url = file:///run/token", want: "MECHANISM=oauthbearer TOKEN_FILE=/run/token"},
		{more: "C.sasl.jaas.config =", blocked: "lacks clientId or clientSecret"},
		{more: "C.sasl.login.callback.handler.class = com.example.Login", blocked: "runs no Java classes to get tokens"},
	} {
		file, err := Convert(prefixes.Replace(kafkaAgent+login+c.more), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if blocked := file.Blocked(); len(blocked) != min(len(c.blocked), 1) || !strings.Contains(strings.Join(blocked, ""), c.blocked) {
			t.Errorf("with %q, not carried over: %q", c.more, blocked)
		}
		for variable := range strings.FieldsSeq(c.want) {
			if !strings.Contains(strings.ReplaceAll(file.String(), "'", ""), "\nSLUICE_KAFKA_SASL_"+variable+"\n") {
				t.Errorf("no %s in\n%s", variable, file)
			}
		}
	}
}
