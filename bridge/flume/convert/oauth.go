package convert

import (
	"cmp"
	"net/url"
	"strings"
)

// readOAuthLogin translates the settings of Kafka's own OAuthBearerLoginCallbackHandler. Other handlers have options of their own.
func (c *component) readOAuthLogin(jaas string) {
	handler := c.text(client("sasl.login.callback.handler.class")...)
	endpoint := c.text(client("sasl.oauthbearer.token.endpoint.url")...)
	options := map[string]string{}
	var extensions []string
	for _, option := range jaasOption.FindAllStringSubmatch(jaas, -1) {
		options[option[1]] = jaasValue(option)
		if name, ok := strings.CutPrefix(option[1], "extension_"); ok {
			extensions = append(extensions, name+"="+jaasValue(option))
		}
	}
	c.setKafka("SASL_EXTENSIONS", strings.Join(extensions, ","))
	switch u, err := url.Parse(endpoint); {
	case err != nil || endpoint == "" || !strings.HasPrefix(handler, "org.apache.kafka."):
		c.say(blocked, "sluice runs no Java classes to get tokens; set "+kafkaPrefix+"SASL_OAUTH_URL, SASL_CLIENT_ID and SASL_CLIENT_SECRET, or SASL_TOKEN_FILE")
	case u.Scheme == "file":
		c.setKafka("SASL_TOKEN_FILE", cmp.Or(u.Path, u.Opaque))
	default:
		c.setKafka("SASL_OAUTH_URL", endpoint)
		c.readOAuthClient(options)
	}
}

func (c *component) readOAuthClient(options map[string]string) {
	c.setKafka("SASL_CLIENT_ID", options["clientId"])
	c.setKafka("SASL_CLIENT_SECRET", options["clientSecret"])
	c.setKafka("SASL_OAUTH_SCOPE", options["scope"])
	if store := options["ssl.truststore.location"]; store != "" {
		c.setKafka("SASL_OAUTH_CA_FILE", c.pem(store))
	}
	if options["clientId"] == "" || options["clientSecret"] == "" {
		c.say(blocked, "sasl.jaas.config lacks clientId or clientSecret; copy them into "+kafkaPrefix+"SASL_CLIENT_ID and SASL_CLIENT_SECRET")
		return
	}
	c.say(todo, "this file now holds a client's secret; keep others from reading it, or use "+kafkaPrefix+"SASL_CLIENT_SECRET_FILE")
}
