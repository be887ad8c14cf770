package bridge

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"

	"sluice/bridge/config"
	"sluice/bridge/kafka"
	"sluice/bridge/outputs"
	"sluice/internal/sourceagent"
)

const partitionsTimeout = 5 * time.Second

// Check finds what would hurt later. Offline, it looks only at the configuration.
func (a *Agent) Check(ctx context.Context, offline bool) []config.Finding {
	half := a.sourceHalf()
	findings := half.CheckConfiguration(len(a.outputs))
	topics := make([][]string, len(a.outputs))
	for i, o := range a.outputs {
		if topics[i] = o.Topics; !offline {
			var found []config.Finding
			topics[i], found = a.checkPattern(ctx, o)
			findings = append(findings, found...)
		}
	}
	var probes []func() []config.Finding
	if !offline {
		probes = append(probes, func() []config.Finding { return a.checkKafka(ctx, slices.Concat(topics...)) })
		probes = append(probes, half.SourceProbes()...)
	}
	for i, o := range a.outputs {
		probes = append(probes, a.sinkProbes(ctx, o, topics[i], offline)...)
	}
	if !offline && slices.ContainsFunc(a.outputs, (*outputs.Output).Stores) {
		probes = append(probes, func() []config.Finding { return []config.Finding{a.checkScratch()} })
	}
	return append(findings, sourceagent.Probe(probes)...)
}

// checkKafka inspects the cluster and, if that works, what the outputs have done with it so far.
func (a *Agent) checkKafka(ctx context.Context, consumed []string) []config.Finding {
	findings := a.kafka.Inspect(ctx, a.Log, a.use(consumed))
	if slices.ContainsFunc(findings, func(f config.Finding) bool { return f.Level == config.Fail }) {
		return findings
	}
	for _, o := range a.outputs {
		findings = append(findings, a.checkHistory(ctx, o)...)
	}
	return findings
}

func (a *Agent) use(consumed []string) kafka.Use {
	use := a.sourceHalf().Use()
	use.Consumed = consumed
	for _, o := range a.outputs {
		use.Groups = append(use.Groups, o.GroupID)
	}
	return use
}

// sinkProbes returns the checks of an output's sinks, in their order.
func (a *Agent) sinkProbes(ctx context.Context, o *outputs.Output, topics []string, offline bool) (probes []func() []config.Finding) {
	files := o.FileSinks()
	for _, sink := range o.Sinks {
		if i := slices.IndexFunc(files, func(f outputs.FileSink) bool { return f.Name == sink.Name }); i >= 0 {
			probes = append(probes,
				func() []config.Finding { return a.checkFileSink(ctx, o, files[i], topics, offline) },
				func() []config.Finding { return checkRows(ctx, files[i], topics, offline) },
				func() []config.Finding { return a.checkMarkers(ctx, files[i], offline) },
				func() []config.Finding { return checkTables(ctx, files[i], topics, offline) })
			continue
		}
		probes = append(probes, func() []config.Finding {
			return []config.Finding{{Level: config.OK, Subject: "sink " + sink.Name, Message: "prints to standard output, at least once"}}
		})
	}
	return probes
}

func (a *Agent) checkFileSink(ctx context.Context, o *outputs.Output, sink outputs.FileSink, topics []string, offline bool) []config.Finding {
	subject := "sink " + sink.Name
	plan := config.Finding{Level: config.OK, Subject: subject}
	switch {
	case o.Pattern != nil && len(topics) == 0:
		plan.Message = "for each topic that matches, " + sink.Plan.Describe(a.kafka.TopicPartitions)
	case offline:
		plan.Message = sink.Plan.Describe(len(topics) * a.kafka.TopicPartitions)
	default:
		plan.Message = sink.Plan.Describe(a.partitions(ctx, topics))
	}
	if offline {
		return []config.Finding{plan}
	}
	probe := config.Finding{Level: config.OK, Subject: subject, Message: sink.Store.Destination() + " can be written"}
	if err := sink.Store.Probe(ctx); err != nil {
		probe.Level, probe.Message = config.Fail, fmt.Sprintf("%s (%s) cannot be written: %v", sink.Store.Destination(), sink.PathVariable(), err)
	} else if dir, err := refusedDirectory(ctx, sink, topics); err != nil {
		probe.Level, probe.Message = config.Fail, fmt.Sprintf("%s, where new records go, cannot be written: %v", dir, err)
	}
	return []config.Finding{probe, plan}
}

// refusedDirectory probes the directories of this moment and of an hour from now.
func refusedDirectory(ctx context.Context, sink outputs.FileSink, topics []string) (string, error) {
	probed := map[string]bool{} // topics share their directories, unless the path names them
	for _, topic := range topics {
		for _, at := range []time.Time{time.Now(), time.Now().Add(time.Hour)} {
			dir, err := sink.Store.DirectoryAt(topic, at)
			if err == nil && !probed[dir] {
				probed[dir], err = true, sink.Root.ProbeDirectory(ctx, dir)
			}
			if err != nil {
				return dir, err
			}
		}
	}
	return "", nil
}

// partitions counts those of some topics. One that cannot be seen counts as sluice would create it.
func (a *Agent) partitions(ctx context.Context, topics []string) (n int) {
	var details kadm.TopicDetails
	if client, err := kgo.NewClient(a.kafka.Options(a.Log)...); err == nil {
		defer client.Close()
		ctx, cancel := context.WithTimeout(ctx, partitionsTimeout)
		defer cancel()
		details, _ = kadm.NewClient(client).ListTopics(ctx, topics...) // Inspect reports why not
	}
	for _, topic := range topics {
		if have := len(details[topic].Partitions); have > 0 {
			n += have
		} else {
			n += a.kafka.TopicPartitions
		}
	}
	return n
}

func (a *Agent) checkScratch() config.Finding {
	dir, limit := filepath.Clean(a.Settings.ScratchDir), a.Settings.ScratchLimit
	var disk unix.Statfs_t
	err := a.scratch.Probe()
	if err == nil {
		err = unix.Statfs(dir, &disk)
	}
	free := config.Size(disk.Bavail) * config.Size(disk.Bsize)
	f := config.Finding{Level: config.OK, Subject: "scratch", Message: fmt.Sprintf("%s has %s free, for a limit of %s", dir, free, limit)}
	switch {
	case err != nil:
		f.Level, f.Message = config.Fail, err.Error()
	case free < limit:
		f.Level = config.Warn
		f.Message += "; a full disk makes small files and rollbacks, so free space, change SLUICE_SCRATCH_DIR or lower SLUICE_SCRATCH_LIMIT"
	}
	return f
}
