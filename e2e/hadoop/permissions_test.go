package hadoop

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/colinmarc/hdfs/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

// team is a directory below a sink's root, as its administrator prepared it.
type team struct {
	name, group string // without a group, the directory does not exist yet
	acl         []hdfs.AclEntry
}

// teams are written by ann, who is in none of their groups.
func teams() []team {
	entry := func(kind hdfs.AclEntryType, name string, rights fs.FileMode) hdfs.AclEntry {
		return hdfs.AclEntry{Scope: hdfs.AclDefaultScope, Type: kind, Name: name, Permissions: rights}
	}
	return []team{
		{"named", "finance", []hdfs.AclEntry{
			entry(hdfs.AclUserEntry, "hive", 7), entry(hdfs.AclGroupEntry, "auditors", 5), entry(hdfs.AclOtherEntry, "", 0),
		}},
		{"minimal", "staff", []hdfs.AclEntry{entry(hdfs.AclGroupEntry, "", 7), entry(hdfs.AclOtherEntry, "", 5)}},
		{"group", "sales", nil},
		{"plain", "staff", nil},
		{"new", "", nil},
	}
}

// Each team's records fall on this day.
const (
	teamDay    = "/2024/0305"
	teamMillis = "1709622489000"
)

func prepareTeams(t *testing.T, admin *hdfs.Client, root string, rootACL []hdfs.AclEntry) {
	harness.Must(t, errors.Join(admin.MkdirAll(root, 0o755), admin.Chown(root, "ann", "staff")))
	for _, team := range teams() {
		dir := root + "/" + team.name
		if team.group != "" {
			harness.Must(t, errors.Join(admin.Mkdir(dir, 0o750), admin.Chown(dir, "ann", team.group)))
		}
		if team.acl != nil {
			harness.Must(t, admin.ModifyAclEntries(dir, team.acl))
		}
	}
	if rootACL != nil {
		harness.Must(t, admin.ModifyAclEntries(root, rootACL))
	}
}

// storeForTeams runs a sink that puts one file and a marker into each team's day.
func storeForTeams(t *testing.T, h *harness.HDFS, root, umask string, more harness.Env) {
	conf := t.TempDir()
	site := "<configuration/>"
	if umask != "" {
		site = "<configuration><property><name>fs.permissions.umask-mode</name><value>" + umask + "</value></property></configuration>"
	}
	harness.Must(t, os.WriteFile(filepath.Join(conf, "core-site.xml"), []byte(site), 0o644))
	s, env := newStream(t, h, h.URL, harness.Env{
		sink + "PATH": h.URL + root + "/%{team}/%Y/%m%d", sink + "USER": "ann", sink + "CONF_DIR": conf,
		sink + "DONE_MARKER": "_SUCCESS", sink + "DONE_LATENESS": "0s",
	}.With(more))
	records := harness.Records(0, "app", 0, len(teams()))
	for i, team := range teams() {
		records[i].Headers = []kgo.RecordHeader{{Key: "team", Value: []byte(team.name)}, {Key: "timestamp", Value: []byte(teamMillis)}}
	}
	s.kafka.Produce(t, s.topic, records...)
	harness.MustRun(t, env, "run", "--once")
	if r := harness.Check(h.ReadTree(t, root), harness.Want{"app": len(records)}); r.Lost+r.Repeated+r.Torn > 0 {
		t.Error(r.Err())
	}
}

// access describes the group, mode and ACL of all that is below a directory. A data file is called data.
func access(t *testing.T, admin *hdfs.Client, dir string) (lines []string) {
	harness.Must(t, admin.Walk(dir, func(name string, _ fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		acl, err := admin.GetAclStatus(name)
		if err != nil {
			return err
		}
		if name = strings.TrimPrefix(name, dir); path.Dir(name) == teamDay && !strings.HasPrefix(path.Base(name), "_") {
			name = teamDay + "/data"
		}
		lines = append(lines, fmt.Sprintf("%s %s %04o %v", name, acl.Group, acl.Permissions, acl.Entries))
		return nil
	}))
	slices.Sort(lines)
	return lines
}

func TestFilesGetTheAccessThatHadoopsClientGivesThem(t *testing.T) {
	t.Parallel()
	_, h := harness.Shared(t)
	admin := h.Client(t)
	for name, c := range map[string]struct {
		umask   string
		rootACL []hdfs.AclEntry
		plain   string // the file in a directory that passes nothing on
	}{
		"no umask":                       {plain: "staff 0644 []"},
		"umask 027":                      {umask: "027", plain: "staff 0640 []"},
		"symbols and an ACL on the root": {umask: "u=rwx,g=rwx,o=", rootACL: teams()[0].acl[1:], plain: "staff 0660 []"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ours, theirs := "/"+harness.Name(t), "/"+harness.Name(t)+"-hadoop"
			prepareTeams(t, admin, ours, c.rootACL)
			prepareTeams(t, admin, theirs, c.rootACL)
			storeForTeams(t, h, ours, c.umask, nil)

			var shell []string
			if c.umask != "" {
				shell = []string{"-D", "fs.permissions.umask-mode=" + c.umask}
			}
			mkdir, touch := []string{"-mkdir", "-p"}, []string{"-touchz"}
			for _, team := range teams() {
				dir := theirs + "/" + team.name
				mkdir = append(mkdir, dir, dir+path.Dir(teamDay), dir+teamDay)
				touch = append(touch, dir+teamDay+"/data", dir+teamDay+"/_SUCCESS")
			}
			tool(t, h.FsShell, slices.Concat(shell, mkdir)...)
			tool(t, h.FsShell, slices.Concat(shell, touch)...)

			for _, team := range teams() {
				if got, want := access(t, admin, ours+"/"+team.name), access(t, admin, theirs+"/"+team.name); !slices.Equal(got, want) {
					t.Errorf("in %s sluice made\n%s\nand Hadoop's client\n%s", team.name, strings.Join(got, "\n"), strings.Join(want, "\n"))
				}
			}
			if got := access(t, admin, ours+"/plain"); !slices.Contains(got, teamDay+"/data "+c.plain) {
				t.Errorf("%q lacks a file with %s", got, c.plain)
			}
		})
	}
}

func TestModesThatAreSetWinOverUmaskAndACL(t *testing.T) {
	t.Parallel()
	_, h := harness.Shared(t)
	admin, root := h.Client(t), "/"+harness.Name(t)
	prepareTeams(t, admin, root, nil)
	storeForTeams(t, h, root, "077", harness.Env{sink + "FILE_MODE": "0644", sink + "DIR_MODE": "0751"})
	for _, team := range teams()[:4] {
		lines := access(t, admin, root+"/"+team.name)[1:]
		for i, want := range []string{"/2024 %s 0751", teamDay + " %s 0751", teamDay + "/_SUCCESS %s 0644", teamDay + "/data %s 0644"} {
			want = fmt.Sprintf(want, team.group)
			if len(lines) != 4 || !strings.HasPrefix(lines[i], want) || strings.Contains(lines[i], "hive") != (team.name == "named") {
				t.Fatalf("in %s: %q, want %s", team.name, lines, want)
			}
		}
	}
}
