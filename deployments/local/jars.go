// Package local runs real Apache Kafka, Apache Hadoop HDFS and Hive's metastore
// as plain Java processes on loopback, without Docker. It serves the end-to-end
// tests and `make stack`.
package local

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

// Classpath is a Java class path.
type Classpath []string

// String gives the value for java's -cp flag.
func (c Classpath) String() string { return strings.Join(c, string(os.PathListSeparator)) }

// With returns the class path with more entries at its end.
func (c Classpath) With(entries ...string) Classpath { return slices.Concat(c, entries) }

// Tuning chooses between a JVM that starts fast and one that runs fast.
type Tuning int

const (
	// ForTests has a small heap and only the quick compiler.
	ForTests Tuning = iota
	// ForBenchmarks has a 1 GiB heap and the JVM's default compiler and collector.
	ForBenchmarks
)

func (t Tuning) flags() []string {
	if t == ForBenchmarks {
		return []string{"-Xmx1g"}
	}
	return []string{"-Xms128m", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-XX:-PrintWarnings"}
}

// Command prepares a JVM on this class path. The arguments are JVM flags, if
// any, then the main class and its own arguments.
func (c Classpath) Command(tuning Tuning, args ...string) *exec.Cmd {
	cmd := exec.Command("java", slices.Concat(tuning.flags(), []string{"-cp", c.String()}, args)...)
	dieWithParent(cmd)
	return cmd
}

// Fetch returns the run-time dependencies of a pom.xml. Maven downloads them
// the first time that this user needs that exact pom.
func Fetch(pom []byte) (Classpath, error) {
	if err := installed("java"); err != nil {
		return nil, err
	}
	dir, err := cached("jars", pom, func(dir string) error {
		if err := installed("mvn"); err != nil {
			return err
		}
		file := filepath.Join(dir, "pom.xml")
		if err := os.WriteFile(file, pom, 0o644); err != nil {
			return err
		}
		_, err := Output(exec.Command("mvn", "-B", "-q", "-f", file, copyDependencies,
			"-DoutputDirectory="+dir, "-DincludeScope=runtime", "-Dmdep.prependGroupId=true"))
		return err
	})
	return Classpath{filepath.Join(dir, "*")}, err
}

// Compile builds a single-file Java program, whose public class has the given
// name, and returns the class path that runs it. The result is cached.
func (c Classpath) Compile(class string, source []byte) (Classpath, error) {
	dir, err := cached("classes", append([]byte(c.String()), source...), func(dir string) error {
		if err := installed("javac"); err != nil {
			return err
		}
		file := filepath.Join(dir, class+".java")
		if err := os.WriteFile(file, source, 0o644); err != nil {
			return err
		}
		_, err := Output(exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-encoding", "UTF-8",
			"-cp", c.String(), "-d", dir, file))
		return err
	})
	return c.With(dir), err
}

// Output runs a command and returns its standard output. An error holds the
// end of everything it printed.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, lastLines(stdout.String()+stderr.String(), 30))
	}
	return stdout.String(), nil
}

func installed(program string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%s is not on PATH: real Kafka and HDFS need JDK 17 or later and Maven "+
			"(Debian and Ubuntu: apt-get install openjdk-17-jdk-headless maven; macOS: brew install openjdk@17 maven)", program)
	}
	return nil
}

// CacheDir is where downloads, tools and the state of `make stack` are kept.
func CacheDir() (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, "sluice")
	return dir, os.MkdirAll(dir, 0o755)
}

// cached returns the cache folder for key, which fill makes if it is missing.
// A folder appears whole or not at all, and only one process fills it.
func cached(kind string, key []byte, fill func(dir string) error) (string, error) {
	base, err := CacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(key)
	dir := filepath.Join(base, kind+"-"+hex.EncodeToString(sum[:8]))
	lock, err := lockFile(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return "", err
	}
	if err := fill(partial); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}
