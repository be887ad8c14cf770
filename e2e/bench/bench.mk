# For some sections: make bench BENCH='json|whole' BENCHFLAGS='-rounds 1 -only sluice'
BENCH ?= .*

.PHONY: bench bench-go

bench: build ## Measure sluice beside Flume, Flink, Kafka Connect and kcat on real servers (Linux, 40 GB of disk)
	@deployments/local/install-programs.sh '$(CACHE)' e2e/bench/programs.txt
	go test ./e2e/bench -tags bench -v -run '^$$' -bench 'Benchmark/^($(BENCH))$$' -benchtime 1x $(BENCHFLAGS)

bench-go: ## Run the Go benchmarks of the splitter, the parsers, the paths and the formats, with allocation counts
	go test -run '^$$' -bench . -benchmem $$(go list ./... | grep -v '^sluice/e2e/')
