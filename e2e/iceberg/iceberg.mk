.PHONY: test-iceberg

test-iceberg: programs ## Run e2e/iceberg with Spark and pyiceberg as readers and Spark as a second writer, and measure how soon a row can be queried
	go test -tags iceberg -p 1 -parallel 6 -count=1 -timeout 30m -bench Queryable -benchtime 100x ./e2e/harness/readers ./e2e/iceberg
