// Command stack keeps real Kafka, HDFS and a Hive metastore running on their usual ports,
// for trying sluice by hand. `make stack` and `make stack-down` call it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"sluice/deployments/local"
)

func main() {
	verbs := map[string]func(pidFile *os.File) error{"up": up, "down": down, "serve": serve}
	if len(os.Args) != 2 || verbs[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: stack up|down")
		os.Exit(2)
	}
	pidFile, err := openPidFile()
	if err == nil {
		err = verbs[os.Args[1]](pidFile)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "stack:", err)
		os.Exit(1)
	}
}

// openPidFile opens the file that the serving process keeps locked. Its
// number is trusted only under that lock, since process ids are reused.
func openPidFile() (*os.File, error) {
	dir, err := local.CacheDir()
	if err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(dir, "stack.pid"), os.O_CREATE|os.O_RDWR, 0o644)
}

func tryLock(pidFile *os.File) bool {
	return syscall.Flock(int(pidFile.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

// up starts serve in the background, and relays what it says until it is ready.
func up(*os.File) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "serve")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Starting Kafka, HDFS and a Hive metastore. The first run downloads them.")
	if err := cmd.Start(); err != nil {
		return err
	}
	if n, err := io.Copy(os.Stdout, stdout); n > 0 || err != nil {
		return err
	}
	_, err = io.Copy(os.Stderr, stderr)
	return errors.Join(err, cmd.Wait())
}

// serve owns the servers until it is told to stop.
func serve(pidFile *os.File) error {
	if !tryLock(pidFile) {
		return errors.New("already running; `make stack-down` stops it")
	}
	defer pidFile.Close()
	stopped, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer cancel()
	if err := os.WriteFile(pidFile.Name(), []byte(strconv.Itoa(os.Getpid())), 0o644); err != nil {
		return err
	}
	kafka, hdfs, err := local.StartBoth(local.KafkaOptions{Port: 9092}, local.HDFSOptions{Port: 8020})
	if err != nil {
		return err
	}
	defer kafka.Close()
	defer hdfs.Close()
	metastore, err := local.StartMetastore(local.MetastoreOptions{Port: 9083, HDFS: hdfs})
	if err != nil {
		return err
	}
	defer metastore.Close()
	jars, err := local.HadoopJars()
	if err != nil {
		return err
	}
	fmt.Printf(`# Kafka, HDFS and a Hive metastore are up. "make stack-down" stops them and deletes their data.
# Their logs are in %s, %s and %s.
export SLUICE_KAFKA_BROKERS=%s
export SLUICE_SINK_LAKE_TYPE=hdfs
export SLUICE_SINK_LAKE_TOPICS=logs
export SLUICE_SINK_LAKE_PATH=%s/logs/%%Y/%%m/%%d/%%H
# For a table, set SLUICE_SINK_LAKE_TABLE=logs and SLUICE_SINK_LAKE_CATALOG=%s
# Hadoop's own shell, as in: dfs -ls -R /logs
dfs() { java -cp '%s' org.apache.hadoop.fs.FsShell "$@"; }
`, kafka.Dir, hdfs.Dir, metastore.Dir, kafka.Seeds(), hdfs.URL, metastore.URL, jars.With(hdfs.ConfDir))
	os.Stdout.Close()
	<-stopped.Done()
	return nil
}

func down(pidFile *os.File) error {
	if tryLock(pidFile) {
		fmt.Println("The servers are not running.")
		return nil
	}
	var pid int
	if _, err := fmt.Fscan(pidFile, &pid); err != nil {
		return fmt.Errorf("read %s: %w", pidFile.Name(), err)
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop process %d: %w", pid, err)
	}
	if err := syscall.Flock(int(pidFile.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	fmt.Println("Kafka, HDFS and the metastore are stopped.")
	return nil
}
