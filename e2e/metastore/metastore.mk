.PHONY: test-metastores

test-metastores: programs ## Run the metastore's client against Hive 2.3 and 4.0; make test has 3.1
	go test -p 1 -tags metastores -count=1 -timeout 20m -run 'TestHive[24]' ./e2e/metastore ./e2e/catalogs
