CASES ?= 20000

.PHONY: test-rotations

test-rotations: ## Run tail's model of rotations, links and crashes on CASES (20,000) new random cases
	RAPID_SEED=0 RAPID_CHECKS=$(CASES) go test -count=1 -timeout 0 -v -run TestAnyRotations ./bridge/sources/tail
