//go:build kms

package hadoop

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

//go:embed kms/pom.xml
var kmsPom []byte

// zones is a cluster with Hadoop's key server.
type zones struct {
	*harness.HDFS
	kms *local.Process
}

// deniedUser may write in HDFS, but gets no keys.
const deniedUser = "eve"

func startZones(t *testing.T) zones {
	harness.Need(t, "java", "mvn")
	jars, err := local.Fetch(kmsPom)
	harness.Must(t, err)
	dir, port := t.TempDir(), local.FreePort()
	addr := fmt.Sprint("127.0.0.1:", port)
	h := harness.StartHDFS(t, local.HDFSOptions{Properties: map[string]string{"hadoop.security.key.provider.path": "kms://http@" + addr + "/kms"}})
	for name, pairs := range map[string][]string{
		"core-site.xml": nil,
		"kms-site.xml": {
			"hadoop.kms.http.host", "127.0.0.1", "hadoop.kms.http.port", fmt.Sprint(port),
			"hadoop.http.temp.dir", t.TempDir(), // Jetty empties it
			"hadoop.kms.key.provider.uri", "jceks://file@" + dir + "/keys", "hadoop.kms.key.authorization.enable", "false",
		},
		"kms-acls.xml": {"hadoop.kms.blacklist.DECRYPT_EEK", deniedUser},
	} {
		site := "<configuration>"
		for pair := range slices.Chunk(pairs, 2) {
			site += "<property><name>" + pair[0] + "</name><value>" + pair[1] + "</value></property>"
		}
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(site+"</configuration>"), 0o644))
	}
	answers := func() error { // the port is open before the server has loaded its keys, or has failed to
		response, err := (&http.Client{Timeout: 10 * time.Second}).Get("http://" + addr + "/kms/v1/keys/names?user.name=test")
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	}
	return zones{h, harness.Start(t, &local.Process{Name: "KMS", Ready: answers, Command: func() *exec.Cmd {
		return jars.With(dir).Command(local.ForTests, "-Dkms.config.dir="+dir, "-Dkms.log.dir="+dir, "-Djava.io.tmpdir="+dir,
			"--add-opens=java.base/java.lang=ALL-UNNAMED", // its JAXB defines classes by reflection
			"-Dlog4j.configuration=file://"+h.ConfDir+"/log4j.properties", "org.apache.hadoop.crypto.key.kms.server.KMSWebServer")
	}})}
}

// create makes dir a zone with a new key, in the way that sluice's refusal advises.
func (z zones) create(t *testing.T, dir string, bits int) {
	jars, err := local.HadoopJars()
	harness.Must(t, err)
	admin, key := z.Client(t), strings.ToLower(strings.ReplaceAll(dir, "/", "k"))
	harness.Must(t, admin.MkdirAll(dir, 0o777))
	for _, command := range [][]string{
		{"crypto.key.KeyShell", "create", key, "-size", fmt.Sprint(bits)},
		{"hdfs.tools.CryptoAdmin", "-createZone", "-keyName", key, "-path", dir},
	} {
		_, err := local.Output(z.Command(jars, "org.apache.hadoop."+command[0], command[1:]...))
		harness.Must(t, err)
	}
}

// stream has 200 lines waiting for a sink with this path.
func (z zones) stream(t *testing.T, path string, more harness.Env) (*stream, harness.Env) {
	s, env := newStream(t, z.HDFS, z.URL, more.With(harness.Env{sink + "PATH": z.URL + path}))
	s.produce(t)
	return s, env
}

// requireOnly fails if anything but these is below a directory.
func (z zones) requireOnly(t *testing.T, dir string, want ...string) {
	t.Helper()
	harness.Must(t, z.Client(t).Walk(dir, func(name string, _ fs.FileInfo, err error) error {
		if name != dir && !slices.Contains(want, strings.TrimPrefix(name, dir+"/")) {
			t.Errorf("%s was left behind", name)
		}
		return err
	}))
}

func TestEncryptionZones(t *testing.T) {
	z := startZones(t)
	z.create(t, "/short", 128)
	z.create(t, "/long", 256)
	t.Run("a key of 128 bits works", z.shortKey)
	t.Run("a key of 256 bits is refused once", z.longKey)
	t.Run("a user who gets no key leaves nothing staged", z.deniedKey)
	t.Run("a zone below the root is refused before the commit", z.zoneBelowRoot)
	t.Run("delivery goes on after the key server was away", z.keyServerOutage)
}

func (z zones) shortKey(t *testing.T) {
	s, env := z.stream(t, "/short/logs/%Y", nil)
	harness.MustRun(t, env, "check")
	harness.MustRun(t, env, "run", "--once")
	s.produce(t)
	harness.MustRun(t, env, "run", "--once")
	files := z.ReadTree(t, "/short/logs")
	harness.Must(t, harness.Check(files, harness.Want{"app": s.lines}).Err())
	harness.MustRun(t, env, "verify", "--deep")
	for i, raw := range z.ReadTree(t, "/.reserved/raw/short/logs") {
		if len(raw.Data) != len(files[i].Data) || bytes.Contains(raw.Data, files[i].Data[:16]) {
			t.Errorf("%s is not stored encrypted", raw.Path)
		}
	}
}

func (z zones) longKey(t *testing.T) {
	const cure = "hadoop key create NAME -size 128"
	_, env := z.stream(t, "/long/%Y", nil)
	if got := harness.Run(t, env, "check"); got.Code != 1 || strings.Count(got.Stdout, cure) != 1 {
		t.Errorf("check gave %+v, want one failure with the cure", got)
	}
	for _, args := range [][]string{{"run"}, {"run", "--once"}} {
		got := harness.Run(t, env, args...)
		_, refusal, _ := strings.Cut(got.Stderr, "the configuration is wrong")
		if t.Log(got.Stderr); got.Code != 2 || !strings.Contains(refusal, cure) {
			t.Errorf("%s exited %d, want a refusal with the cure", args, got.Code)
		}
	}
	z.requireOnly(t, "/long", "_sluice", ".Trash") // Hadoop gives each zone a trash
}

func (z zones) deniedKey(t *testing.T) {
	_, env := z.stream(t, "/short/denied/%Y", harness.Env{sink + "USER": deniedUser})
	if got := harness.Run(t, env, "check"); got.Code != 1 || !strings.Contains(got.Stdout, "DECRYPT_EEK") {
		t.Errorf("check gave %+v, want the key server's reason", got)
	}
	worker := harness.StartSluice(t, env)
	worker.AwaitLog(t, "claiming in", "DECRYPT_EEK")
	worker.Terminate(t)
	entries, err := z.Client(t).ReadDir("/short/denied/_sluice")
	harness.Must(t, err)
	if slices.ContainsFunc(entries, fs.FileInfo.IsDir) {
		t.Errorf("%d entries were left, among them a folder", len(entries))
	}
}

func (z zones) zoneBelowRoot(t *testing.T) {
	s, env := z.stream(t, "/outer/%{topic}", nil)
	z.create(t, "/outer/"+s.topic, 128)
	worker := harness.StartSluice(t, env)
	if line := worker.AwaitLog(t, "encryption zone's border"); strings.Contains(line, "are committed") || s.kafka.Committed(t, s.topic, s.topic).Sum() != 0 {
		t.Errorf("records were committed that cannot be published: %s", line)
	}
}

func (z zones) keyServerOutage(t *testing.T) {
	s, env := z.stream(t, "/short/outage/%Y", nil)
	s.Sluice, s.dir = harness.StartSluice(t, env), "/short/outage"
	streams{s}.flow(t)
	z.kms.Kill()
	s.produce(t)
	s.AwaitLog(t, "kms", "connection refused")
	harness.Must(t, z.kms.Start())
	streams{s}.finish(t)
}
