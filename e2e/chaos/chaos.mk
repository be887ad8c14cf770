# A part: make chaos RUNS=failover. A longer one: make chaos SEEDS=1,2,3 ROUNDS=3
RUNS ?= sink,threads,failover,load_balance
SEEDS ?= 1
ROUNDS ?= 1
RATE ?= 24000

.PHONY: chaos chaos-breaks

chaos: programs ## Run random faults on three brokers and three DataNodes, for each of RUNS and SEEDS; logs stay in bin/_artifacts
	@mkdir -p bin
	go test ./e2e/chaos -tags chaos -count=1 -timeout 0 -v -run TestLongRun -artifacts -outputdir '$(CURDIR)/bin' -runs $(RUNS) -seeds $(SEEDS) -rounds $(ROUNDS) -rate $(RATE)

chaos-breaks: programs ## Break the protocol in three ways, and see the fault run catch each
	go test ./e2e/chaos -tags chaos -count=1 -parallel 3 -v -run TestBreaksAreCaught
