.PHONY: test-kms

test-kms: programs ## Write into HDFS encryption zones, with Hadoop's real key server
	go test -tags kms -count=1 -timeout 20m -v -run TestEncryptionZones ./e2e/hadoop
