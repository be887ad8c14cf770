# A part: make chaos RUNS=iceberg SEEDS=2. A longer one: make chaos ROUNDS=3. Some breaks: make chaos-breaks BREAKS='merge|batch'
RUNS ?= table,iceberg,sink,threads,failover,load_balance
SEEDS ?= 1,2,3
ROUNDS ?= 1
RATE ?= 6000
BREAKS ?= .

.PHONY: chaos chaos-breaks

chaos: programs ## Run over 1,000 random faults on three brokers, three DataNodes and a metastore, for RUNS and SEEDS; logs stay in bin/_artifacts
	@mkdir -p bin
	go test ./e2e/chaos -tags chaos -count=1 -timeout 0 -v -run TestLongRun -artifacts -outputdir '$(CURDIR)/bin' -runs $(RUNS) -seeds $(SEEDS) -rounds $(ROUNDS) -rate $(RATE)

chaos-breaks: programs ## Break the protocol in five ways, and see the fault run catch each
	go test ./e2e/chaos -tags chaos -count=1 -timeout 30m -parallel 3 -v -run 'TestBreaksAreCaught/($(BREAKS))'
