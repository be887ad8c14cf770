.PHONY: test-tables

test-tables: programs ## Run e2e/tables at full size: a fault at every call, 6,912 files merged, two minutes without the metastore
	go test -tags fullsize -parallel 8 -count=1 -timeout 2h ./e2e/tables
