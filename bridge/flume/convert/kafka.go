package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const kafkaPrefix = "SLUICE_KAFKA_"

// setKafka sets a variable that all of an agent's Kafka clients share.
func (c *component) setKafka(name, value string) {
	at := slices.IndexFunc(c.kafka.variables, func(v Variable) bool { return v.Name == kafkaPrefix+name })
	if at < 0 {
		target{from: c.kafka, prefix: kafkaPrefix}.set(name, value)
		return
	}
	earlier := c.kafka.variables[at].Value
	sameCluster := name == "BROKERS" && slices.ContainsFunc(strings.Split(value, ","), func(b string) bool { return slices.Contains(strings.Split(earlier, ","), b) })
	switch {
	case value == "" || value == earlier || sameCluster:
	case name == "COMPRESSION":
		c.say(differs, "all sources share one compression, "+earlier)
	default:
		c.say(blocked, "another component has given "+kafkaPrefix+name+" another value, and one sluice agent uses one cluster and one login; divide the agent")
	}
}

func (a *agent) finishKafka() {
	if a.options.Brokers != "" {
		a.kafka.setKafka("BROKERS", a.options.Brokers)
	} else if !slices.ContainsFunc(a.kafka.variables, func(v Variable) bool { return v.Name == kafkaPrefix+"BROKERS" }) {
		a.kafka.setKafka("BROKERS", "localhost:9092")
		a.kafka.say(todo, "the file names no Kafka cluster, and sluice's channels are topics; name yours here, or with --brokers")
	}
}

// client is the full names of a Kafka client's property, for its producer and its consumer.
func client(name string) []string {
	return []string{"kafka.producer." + name, "kafka.consumer." + name}
}

// readKafkaClient translates how a Kafka channel, source or sink reaches the
// brokers. reset is Flume's default for a group without offsets.
func (c *component) readKafkaClient(reset string) {
	if c.options.Brokers != "" {
		c.skip("--brokers takes its place", "kafka.bootstrap.servers", "brokerList")
	} else {
		c.setKafka("BROKERS", strings.Join(strings.Fields(c.required("kafka.bootstrap.servers", "brokerList")), ""))
	}
	c.setKafka("COMPRESSION", strings.ToLower(c.text("kafka.producer.compression.type")))
	if c.has("readSmallestOffset") && !c.flag("readSmallestOffset", true) {
		reset = "latest"
	}
	if strings.EqualFold(cmp.Or(c.text("kafka.consumer.auto.offset.reset"), reset), "latest") {
		c.say(differs, "where the group has no offset yet, sluice begins at the oldest record and not the newest; `sluice offsets reset` moves it")
	}
	c.readKafkaSecurity()
	c.note(blocked, "sluice runs no Java classes; KEY_HEADER keeps the events of one key in one partition",
		c.present(slices.Concat(client("interceptor.classes"), client("partitioner.class"))...)...)
	c.note(differs, "sluice chooses the partition; KEY_HEADER keeps the events with one value of a header together", c.present("partitionIdHeader", "defaultPartitionId")...)
	c.note(differs, "sluice reads offsets from Kafka only; a Flume since 1.7 has moved them there", c.present("zookeeperConnect", "migrateZookeeperOffsets")...)
	c.note(differs, "MAX_EVENT_SIZE bounds an event, at 960KiB by default, and a larger one is split", c.present("kafka.producer.max.request.size")...)
	c.skip("sluice always waits for all replicas", "kafka.producer.acks", "requiredAcks")
	c.skip("sluice tunes its own Kafka clients", "kafka.producer.", "kafka.consumer.", "kafka.pollTimeout", "pollTimeout", "timeout")
}

var jaasOption = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s;"]+))`)

func jaasValue(option []string) string {
	return strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(option[2]) + option[3]
}

func (c *component) readKafkaSecurity() {
	protocol := strings.ToUpper(c.text(client("security.protocol")...))
	if strings.HasSuffix(protocol, "SSL") {
		c.setKafka("TLS", "true")
		if store := c.text(client("ssl.truststore.location")...); store != "" {
			c.setKafka("TLS_CA_FILE", c.pem(store))
		}
		if store := c.text(client("ssl.keystore.location")...); store != "" {
			file := c.pem(store)
			c.setKafka("TLS_CERT_FILE", file)
			c.setKafka("TLS_KEY_FILE", file)
		}
		c.note(differs, "sluice reads PEM without a password, speaks TLS 1.2 and 1.3, and always checks the broker's name "+
			"(SLUICE_KAFKA_TLS_SERVER_NAME gives another)", c.rest(client("ssl.")...)...)
	}
	if !strings.HasPrefix(protocol, "SASL") {
		return
	}
	mechanism := strings.ToLower(cmp.Or(c.text(client("sasl.mechanism")...), "gssapi"))
	c.setKafka("SASL_MECHANISM", mechanism)
	c.setKafka("SASL_SERVICE_NAME", map[string]string{"gssapi": c.text(client("sasl.kerberos.service.name")...)}[mechanism])
	login := c.text(client("sasl.jaas.config")...)
	if mechanism == "oauthbearer" {
		c.readOAuthLogin(login)
		return
	}
	if login == "" {
		c.say(blocked, "the login is in a JAAS file; copy it into "+kafkaPrefix+"SASL_KEYTAB and SASL_PRINCIPAL, or SASL_USER and SASL_PASSWORD")
	}
	variables := map[string]string{"username": "SASL_USER", "password": "SASL_PASSWORD", "keyTab": "SASL_KEYTAB", "principal": "SASL_PRINCIPAL", "serviceName": "SASL_SERVICE_NAME"}
	for _, option := range jaasOption.FindAllStringSubmatch(login, -1) {
		if name := variables[option[1]]; name != "" {
			c.setKafka(name, jaasValue(option))
		}
		if option[1] == "password" {
			c.say(todo, "this file now holds a password; keep others from reading it, or use "+kafkaPrefix+"SASL_PASSWORD_FILE")
		}
	}
}

// pem names the file that a Java key store must be converted into.
func (c *component) pem(store string) string {
	if strings.HasSuffix(strings.ToLower(store), ".pem") {
		return store
	}
	c.say(todo, fmt.Sprintf("sluice reads PEM; convert the key store with: keytool -importkeystore -srckeystore %[1]s -destkeystore %[1]s.p12 "+
		"-deststoretype PKCS12 && openssl pkcs12 -in %[1]s.p12 -nodes -out %[1]s.pem", shellWord(store)))
	return store + ".pem"
}
