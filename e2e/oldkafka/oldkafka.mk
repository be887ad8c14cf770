.PHONY: test-oldkafka

test-oldkafka: programs ## Test other Kafka clusters: the oldest that works, an upgrade from 2.7, tiered storage, brokers that are down
	go test -tags oldkafka -count=1 -timeout 30m -parallel 2 -v ./e2e/oldkafka
