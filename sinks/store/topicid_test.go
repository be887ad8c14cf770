package store_test

import (
	"testing"

	"sluice/sinks/sinktest"
)

func TestChangesOfTheTopicIDOnALocalDirectory(t *testing.T) {
	s := newScene(t)
	sinktest.RunTopicIDs(t, s.FS, s.Root)
}
