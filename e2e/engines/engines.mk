.PHONY: test-engines

test-engines: ## Run the tables of the manual, of `sluice schema` and of the metastore in Spark and in the readers of Hive 2.3, 3.1 and 4.0
	go test -tags engines -count=1 -timeout 40m -v ./e2e/engines
