.PHONY: test-positions

test-positions: programs ## Measure the positions topic on a real broker: 108,000 commits, and 1,000 busy agents
	go test -tags fullsize -count=1 -timeout 1h -v -run TestPositionsStayQuickToRead ./e2e/audit
