//go:build bench

package bench

import (
	"sync"
	"testing"

	"sluice/e2e/harness"
)

// throughHDFS gives a run a new group and directory, and checks what it stored.
func (r *rig) throughHDFS(b *testing.B, f format, want digest, run func(group string) figures) figures {
	group := harness.Name(b)
	cost := run(group)
	cost.stored = float64(r.checkFiles(b, "/"+group, f, want)) / 1e6
	return cost
}

// wholePathOf is an entry that takes an input through a new topic into HDFS.
func (r *rig) wholePathOf(b *testing.B, name string, in input, run func(topic, group string) figures) entry {
	return entry{name: name, gigabytes: in.gigabytes(), run: func() figures {
		topic := r.kafka.Topic(b, partitions)
		defer r.drop(b, topic)
		return r.throughHDFS(b, text, in.digest, func(group string) figures { return run(topic, group) })
	}}
}

func (r *rig) sluiceWholePath(b *testing.B, name string, in input) entry {
	return r.wholePathOf(b, name, in, func(topic, group string) figures {
		return r.once(b, tailSource(in.glob, topic), r.hdfsSink(topic, group, text))
	})
}

// sourceOf is an entry that takes an input into a new topic.
func (r *rig) sourceOf(b *testing.B, name string, in input, run func(topic string) figures) entry {
	return entry{name: name, gigabytes: in.gigabytes(), run: func() figures {
		topic := r.kafka.Topic(b, partitions)
		cost := run(topic)
		r.checkTopic(b, topic, in.digest)
		return cost
	}}
}

// sinkOf is an entry that takes a topic that holds the log into HDFS.
func (r *rig) sinkOf(b *testing.B, name string, f format, run func(group string) figures) entry {
	return entry{name: name, gigabytes: r.log.gigabytes(), run: func() figures { return r.throughHDFS(b, f, r.log.digest, run) }}
}

func (r *rig) sluiceSink(b *testing.B, name, topic string, f format) entry {
	return r.sinkOf(b, name, f, func(group string) figures { return r.once(b, r.hdfsSink(topic, group, f)) })
}

func (r *rig) drained(b *testing.B, topic, group string, records uint64) func() bool {
	return func() bool { return r.kafka.Committed(b, group, topic).Sum() >= int64(records) }
}

func (r *rig) wholePath(b *testing.B) {
	file := r.log.files[0]
	r.tables = append(r.tables, compare(b, "Whole path, file to HDFS",
		r.sluiceWholePath(b, "sluice", r.log),
		r.wholePathOf(b, "Flume", r.log, func(topic, group string) figures {
			return r.flume(b, topic, group, flumeSource(b, file), r.flumeSinks(group, text)).until(b, r.drained(b, topic, group, r.log.digest.lines))
		}),
	))
}

func (r *rig) fileToKafka(b *testing.B) {
	harness.Need(b, "kcat")
	file, brokers := r.log.files[0], r.kafka.Seeds()
	r.tables = append(r.tables, compare(b, "File to Kafka",
		r.sourceOf(b, "sluice", r.log, func(topic string) figures { return r.once(b, tailSource(file, topic)) }),
		r.sourceOf(b, "Flume", r.log, func(topic string) figures {
			return r.flume(b, topic, topic, flumeSource(b, file)).until(b, func() bool { return r.kafka.Ends(b, topic).Sum() >= int64(*lines) })
		}),
		r.sourceOf(b, "kcat", r.log, func(topic string) figures {
			return start(b, nil, "kcat", "-P", "-b", brokers, "-t", topic, "-z", "snappy", "-X", "enable.idempotence=true", "-l", file).untilExit(b)
		}),
	))
}

// linesOf is an entry that takes a topic of lines into HDFS.
func (r *rig) linesOf(b *testing.B, name string, in filled, f format, run func(topic, group string) figures) entry {
	return entry{name: name, gigabytes: in.gigabytes, run: func() figures {
		return r.throughHDFS(b, f, in.digest, func(group string) figures { return run(in.topic, group) })
	}}
}

func (r *rig) sluiceLines(b *testing.B, in filled, f format) entry {
	return r.linesOf(b, "sluice", in, f, func(topic, group string) figures { return r.once(b, r.hdfsSink(topic, group, f)) })
}

func (r *rig) flumeLines(b *testing.B, in filled, f format) entry {
	return r.linesOf(b, "Flume", in, f, func(topic, group string) figures {
		return r.flume(b, topic, group, r.flumeSinks(group, f)).until(b, r.drained(b, topic, group, in.digest.lines))
	})
}

func (r *rig) textToHDFS(b *testing.B) {
	all, few := r.filledLines(b, *lines), r.filledLines(b, handful)
	flink := func(in filled) entry {
		return r.linesOf(b, "Flink", in, text, func(topic, group string) figures { return r.flink(b, flinkText, topic, group) })
	}
	r.tables = append(r.tables, compare(b, "Text, Kafka to HDFS",
		r.sluiceLines(b, all, text), flink(all).lessStartUp(flink(few)), r.flumeLines(b, all, text).once()))
}

// otherFormats has a fifth of the log, since Flume is slow. Its start-up would then weigh too much, and is taken off.
func (r *rig) otherFormats(b *testing.B) {
	part, few := r.filledLines(b, *lines/5), r.filledLines(b, handful)
	startUp := entry{run: sync.OnceValue(r.flumeLines(b, few, text).run)}
	for _, f := range lessUsedFormats {
		compare(b, f.title+", Kafka to HDFS, a fifth of the log",
			r.sluiceLines(b, part, f).once(), r.flumeLines(b, part, f).lessStartUp(startUp).once())
	}
}
