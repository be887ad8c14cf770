//go:build metastores

package metastore_test

import (
	"testing"

	"sluice/deployments/local"
)

func TestHive2(t *testing.T) { runSuite(t, local.Hive2) }

func TestHive4(t *testing.T) { runSuite(t, local.Hive4) }
