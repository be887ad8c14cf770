package security_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func (b *broker) findings(t *testing.T) {
	type settings = map[string]*string
	for name, c := range map[string]struct {
		topic, positions settings // nil leaves the topic missing
		env              harness.Env
		code             int
		words            []string
	}{
		"one replica":              {topic: settings{}, words: []string{"warn", "with 1 replica", "trial"}},
		"short retention":          {topic: settings{"retention.ms": new("3600000")}, words: []string{"warn", "retention.ms", "1h"}},
		"retention by size":        {topic: settings{"retention.bytes": new("1073741824")}, words: []string{"warn", "retention.bytes", "1.0 GiB"}},
		"small batches":            {topic: settings{"max.message.bytes": new("100000")}, words: []string{"warn", "max.message.bytes is 100000"}},
		"compacted channel":        {topic: settings{"cleanup.policy": new("compact")}, code: 1, words: []string{"fail", "cleanup.policy is compact"}},
		"positions that expire":    {positions: settings{}, code: 1, words: []string{"fail", "-positions", "set it to compact"}},
		"more replicas than nodes": {env: kafkaEnv("TOPIC_REPLICATION", "3"), code: 1, words: []string{"fail", "cannot be created", "SLUICE_KAFKA_TOPIC_REPLICATION"}},
		"session time-out":         {env: kafkaEnv("SESSION_TIMEOUT", "1h"), code: 1, words: []string{"fail", "SLUICE_KAFKA_SESSION_TIMEOUT"}},
		"one dead seed":            {env: kafkaEnv("BROKERS", local.FreeAddr()+","+b.Seeds()), words: []string{"warn", "cannot be reached"}},
		"only a dead seed":         {env: kafkaEnv("BROKERS", local.FreeAddr()), code: 1, words: []string{"fail", "cannot be reached", "SLUICE_KAFKA_BROKERS"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t)
			for topic, settings := range map[string]settings{p.topic: c.topic, p.positions: c.positions} {
				if settings != nil {
					b.CreateTopic(t, topic, 1, settings)
				}
			}
			wantLine(t, check(t, p.both(b.Env()).With(c.env), c.code), c.words...)
		})
	}
	t.Run("no right to create", func(t *testing.T) {
		t.Parallel()
		p := newPipeline(t)
		wantLine(t, check(t, p.both(b.userWith(t, p, documentedACLs(t))), 1), "fail", p.topic, "lacks the ACL Create")
	})
	t.Run("OAuth endpoint", func(t *testing.T) {
		t.Parallel()
		login := b.oauthClient(b.startEndpoint(t, time.Hour), "client", "SASL_OAUTH_URL", "https://"+local.FreeAddr())
		wantLine(t, check(t, newPipeline(t).both(login), 1), "fail", "token endpoint", "cannot be reached", "SLUICE_KAFKA_SASL_OAUTH_URL")
	})
	t.Run("OAuth subject without ACLs", func(t *testing.T) {
		t.Parallel()
		login := b.oauth("SASL_TOKEN", b.issuer.sign("nobody", audience, time.Hour))
		wantLine(t, check(t, b.pipeline(t).both(login), 1), "fail", `the token's subject "nobody"`, "lacks")
	})
	t.Run("creates nothing", b.checkCreatesNothing)
	t.Run("leaves a running agent alone", b.checkDisturbsNothing)
}

func (b *broker) checkCreatesNothing(t *testing.T) {
	t.Parallel()
	p, ctx := newPipeline(t), harness.Context(t)
	found := check(t, p.both(b.Env()), 0)
	wantLine(t, found, "ok", p.topic, "will be created with 6 partitions and 1 replica")
	b.Topic(t, 1) // whatever check had created would be known before this is
	topics, err := b.Admin.ListTopics(ctx)
	harness.Must(t, err)
	groups, err := b.Admin.ListGroups(ctx)
	harness.Must(t, err)
	transactions, err := b.Admin.ListTransactions(ctx, nil, nil)
	harness.Must(t, err)
	if topics.Has(p.topic) || topics.Has(p.positions) || slices.Contains(groups.Groups(), p.group) ||
		slices.Contains(transactions.TransactionalIDs(), "sluice/"+p.source["SLUICE_AGENT_ID"]+"/app") {
		t.Errorf("check left something of %s in %v, %v or %v", p.topic, topics.Names(), groups.Groups(), transactions.TransactionalIDs())
	}
}

func (b *broker) checkDisturbsNothing(t *testing.T) {
	t.Parallel()
	p := b.pipeline(t)
	env := p.both(b.Env())
	agent := harness.StartSluice(t, env)
	b.awaitDelivery(t, p)
	// A slow start on a busy machine is reported too, so only later errors count.
	joins, earlier := len(agent.LogLines("joining group")), len(agent.LogLines(`"level":"error"`))
	check(t, env, 0)
	more := harness.Log{Path: env["SLUICE_SOURCE_APP_PATHS"], Stream: "more"}
	harness.Must(t, more.Write(lines))
	harness.Eventually(t, func() error {
		return harness.Check(harness.ReadLocalTree(t, p.out), harness.Want{"app": lines, "more": lines}).Err()
	})
	if now, errors := len(agent.LogLines("joining group")), agent.LogLines(`"level":"error"`)[earlier:]; joins == 0 || now != joins || len(errors) > 0 {
		t.Errorf("the sink joined %d times before check and %d in all; errors: %s", joins, now, errors)
	}
}

func TestCheckIsStrictWithThreeBrokers(t *testing.T) {
	harness.Binary(t)
	kafka := harness.StartKafka(t, local.KafkaOptions{Brokers: 3, Properties: map[string]string{"transaction.state.log.replication.factor": "4"}})
	p := newPipeline(t)
	env := p.both(kafka.Env())
	// The agent has no source, so one warning is right: that nothing writes to the topic.
	if found := check(t, p.sink.With(kafka.Env()), 0); strings.Count("\n"+found, "\nwarn ") != 1 ||
		!hasLine(found, "warn", "topic "+p.topic, "no source of this agent writes to it") || !hasLine(found, "all 3 brokers answer") {
		t.Errorf("what sluice would create must be sound:\n%s", found)
	}
	kafka.CreateTopic(t, p.topic, 1, map[string]*string{"min.insync.replicas": new("1"), "unclean.leader.election.enable": new("true")})
	_, err := kafka.Admin.CreateTopic(harness.Context(t), 1, 1, map[string]*string{"cleanup.policy": new("compact"), "min.insync.replicas": new("1")}, p.positions)
	harness.Must(t, err)
	var found string
	harness.Until(t, "every broker knows the topics", func() bool {
		found = check(t, env, 1)
		return !hasLine(found, "is missing")
	})
	wantLine(t, found, "fail", p.topic, "with min.insync.replicas=1")
	wantLine(t, found, "fail", p.topic, "unclean.leader.election.enable")
	wantLine(t, found, "fail", p.positions, "with 1 replica")
	wantLine(t, found, "fail", "transaction.state.log.replication.factor is 4")
}
