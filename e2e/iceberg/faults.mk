.PHONY: test-iceberg-faults bench-iceberg

test-iceberg-faults: programs ## Crash and freeze an Iceberg table's keeper at every call, and read the table with Spark and pyiceberg
	go test -tags iceberg,fullsize -count=1 -timeout 2h -v -run EveryCall ./e2e/iceberg

bench-iceberg: programs ## Measure the cost of 2,000 commits to an Iceberg table, and count its files
	go test -tags iceberg,fullsize -timeout 2h -run '^$$' -bench OldTable -benchtime 1x ./e2e/iceberg
