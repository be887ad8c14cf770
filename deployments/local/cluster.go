package local

import (
	"os"
	"os/exec"
	"slices"

	"golang.org/x/sync/errgroup"
)

// JVM holds the settings for every Java process of a cluster, tools included.
type JVM struct {
	Tuning Tuning
	// Flags are added to the java command, such as -Djava.security.krb5.conf=FILE.
	Flags []string
	// Env is added to the environment, as NAME=value.
	Env []string
}

func (j JVM) command(tuning Tuning, classpath Classpath, args ...string) *exec.Cmd {
	cmd := classpath.Command(tuning, slices.Concat(j.Flags, args)...)
	cmd.Env = append(os.Environ(), j.Env...)
	return cmd
}

// cluster owns the folder and the processes of one Kafka, HDFS or catalog.
type cluster struct {
	// Dir holds the cluster's configuration, data and logs, until Close.
	Dir       string
	processes []*Process
	release   func()
}

// open waits for this process's turn, unless the cluster has a fixed port:
// that one is a developer's own, and must not hold up tests.
func (c *cluster) open(name string, port int) (err error) {
	c.release = func() {}
	if port == 0 {
		if c.release, err = TakeTurn(); err != nil {
			return err
		}
	}
	if c.Dir, err = os.MkdirTemp("", "sluice-"+name+"-"); err != nil {
		c.release()
	}
	return err
}

// Processes lists every server of the cluster.
func (c *cluster) Processes() []*Process { return c.processes }

// Close kills the servers and deletes their data.
func (c *cluster) Close() {
	for _, process := range c.processes {
		process.Kill()
	}
	os.RemoveAll(c.Dir)
	c.release()
}

// StartAll starts processes side by side, as those that wait for each other need.
func StartAll(processes ...*Process) error {
	var group errgroup.Group
	for _, process := range processes {
		group.Go(process.Start)
	}
	return group.Wait()
}

// StartBoth starts Kafka and HDFS side by side.
func StartBoth(kafkaOptions KafkaOptions, hdfsOptions HDFSOptions) (kafka *Kafka, hdfs *HDFS, err error) {
	var group errgroup.Group
	group.Go(func() (err error) { kafka, err = StartKafka(kafkaOptions); return err })
	group.Go(func() (err error) { hdfs, err = StartHDFS(hdfsOptions); return err })
	if err = group.Wait(); err == nil {
		return kafka, hdfs, nil
	}
	if kafka != nil {
		kafka.Close()
	}
	if hdfs != nil {
		hdfs.Close()
	}
	return nil, nil, err
}
