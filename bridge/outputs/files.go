package outputs

import (
	"io/fs"
	"os"
	"strings"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/markers"
	"sluice/bridge/metrics"
	"sluice/bridge/tables"
	"sluice/internal/rows"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/storage"
	"sluice/sinks/storage/kerberos"
	"sluice/sinks/storage/localfs"
	"sluice/sinks/store"
)

// fileSink is the settings of the file sink, and most of the hdfs sink's.
type fileSink struct {
	Consumer
	Path string `env:"PATH" required:"true" desc:"The directory of each record, with escapes: hdfs://namenode:8020/logs/%Y/%m/%d/%H, or /data/logs/%Y/%m/%d for the file sink."`
	Format
	Parsing
	RollInterval time.Duration `env:"ROLL_INTERVAL" default:"5m" min:"0s" desc:"How long after its first record a transaction is published. 0 is off."`
	RollSize     config.Size   `env:"ROLL_SIZE" default:"128MiB" desc:"Publishes a transaction when one of its files has about this stored size. 0 is off."`
	RollCount    int           `env:"ROLL_COUNT" default:"0" min:"0" desc:"Publishes a transaction when one of its files has this many records. 0 is off."`
	Layout
	FileMode       config.Mode   `env:"FILE_MODE" default:"0644" desc:"The permissions of new files. Unset, they follow the directory's default ACL, or else the umask: fs.permissions.umask-mode on HDFS, the process's for the file sink."`
	DirMode        config.Mode   `env:"DIR_MODE" default:"0755" desc:"The permissions of new directories. Unset, they follow the default ACL or the umask, as those of files do."`
	ReceiptHorizon time.Duration `env:"RECEIPT_HORIZON" default:"168h" min:"0s" desc:"How long receipts name each file. Older ones keep only ranges and counts."`
	markers.Settings
	Tables
	IcebergTable
	Catalog
}

// Tables gives tables.Settings a name of its own beside markers.Settings.
type Tables = tables.Settings

// Below these, files are so small that they burden a NameNode.
const (
	tinySize  = 1 << 20
	tinyCount = 1000
)

// Validate implements config.Settings.
func (f *fileSink) Validate(s *config.Scope) {
	f.Consumer.Validate(s)
	f.CheckWith(s, f.AwaitsCompletion() || f.isIceberg())
	if f.CheckTables(s); f.isIceberg() {
		f.validateIceberg(s)
	} else {
		f.ReportUnused(s)
	}
	if f.Marker != "" && !f.Merge && f.ReceiptHorizon < time.Hour {
		s.Warn("RECEIPT_HORIZON", "is short, and done markers learn of directories from receipts; one whose receipts have aged gets no marker")
	}
	if f.FileMode&0o600 != 0o600 {
		s.Problem("FILE_MODE", "must let the owner read and write, as 0640 does")
	}
	if f.DirMode&0o700 != 0o700 {
		s.Problem("DIR_MODE", "must give the owner all rights, as 0750 does")
	}
	if f.RollInterval == 0 {
		s.Warn("ROLL_INTERVAL", "is off, so the last records of a quiet partition stay unpublished until sluice stops")
	}
	if f.RollSize > 0 && f.RollSize < tinySize {
		s.Warn("ROLL_SIZE", "makes tiny files; aim for one HDFS block, 128MiB")
	}
	if f.RollCount > 0 && f.RollCount < tinyCount {
		s.Warn("ROLL_COUNT", "makes tiny files; roll by size and interval instead")
	}
}

func (f *fileSink) open(name string, s *config.Scope, res Resources, m *metrics.Component) Sink {
	path, local := cutScheme(f.Path, "file://")
	switch {
	case local && !strings.HasPrefix(path, "/"), strings.Contains(path, "://"):
		s.Problem("PATH", "a file sink takes a local directory, such as /data/logs or file:///data/logs; for HDFS set TYPE to hdfs")
	case !strings.HasPrefix(path, "/"):
		dir, err := os.Getwd()
		if err != nil {
			s.Problem("PATH", "is relative, and the working directory is unknown: "+err.Error())
		}
		path = strings.ReplaceAll(dir, "%", "%%") + "/" + path
	}
	fileMode, dirMode := f.modes(s)
	disk := localfs.New(localfs.Options{FileMode: fileMode, DirMode: dirMode})
	return f.store(name, s, res, m, destination{fs: disk, address: "file://", path: path})
}

// modes returns zero for a mode that the user left to the destination's ACL or umask.
func (f *fileSink) modes(s *config.Scope) (file, dir fs.FileMode) {
	if s.IsSet("FILE_MODE") {
		file = fs.FileMode(f.FileMode)
	}
	if s.IsSet("DIR_MODE") {
		dir = fs.FileMode(f.DirMode)
	}
	return file, dir
}

// destination is where a sink writes, and as whom.
type destination struct {
	fs            storage.FS // nil after a problem
	address, path string
	login         kerberos.Options
	user          string
}

// store makes the sink.
func (f *fileSink) store(name string, s *config.Scope, res Resources, m *metrics.Component, to destination) Sink {
	layout := f.Layout.build(s, to.path)
	if f.isIceberg() {
		return f.storeInIceberg(name, s, res, m.Log, to, layout)
	}
	format, mapper := f.buildContent(s, res.Memory, layout, to, nil)
	if to.fs == nil || format == nil || layout == nil {
		return Sink{}
	}
	if _, err := layout.Periods(); err != nil {
		for variable, needsPeriods := range map[string]bool{
			"DONE_MARKER": f.Marker != "", "MERGE": f.Merge, "KEEP": f.Keep > 0, "TABLE_REGISTER": f.AwaitsCompletion() && !f.Merge,
		} {
			if needsPeriods {
				s.Problem(variable, err.Error())
			}
		}
	}
	sink := f.newSink(name, res, to, layout, format, mapper, f.Work())
	sink.tables = f.openTables(s, res, to, format)
	return sink
}

// newSink returns one without tables.
func (f *fileSink) newSink(name string, res Resources, to destination, l *layout.Layout, files format.Format, mapper *rows.Mapper, keeperWork string) Sink {
	st := store.New(store.Config{
		FS: to.fs, Address: to.address, Layout: l, Format: files, Scratch: res.Scratch, Decode: res.decode, Rows: mapper,
		RollInterval: f.RollInterval, RollSize: int64(f.RollSize), RollCount: int64(f.RollCount), ReceiptHorizon: f.ReceiptHorizon, KeeperWork: keeperWork,
	})
	return Sink{Member: sinks.Member{Name: name, Sink: st}, Store: st, Plan: f.plan(l), Done: f.Settings, rows: mapper, format: f.Format}
}

func cutScheme(url, scheme string) (rest string, found bool) {
	if len(url) >= len(scheme) && strings.EqualFold(url[:len(scheme)], scheme) {
		return url[len(scheme):], true
	}
	return url, false
}

type hdfsSink struct {
	fileSink
	HDFS
}

// Validate implements config.Settings.
func (h *hdfsSink) Validate(s *config.Scope) {
	h.fileSink.Validate(s)
	h.validate(s)
}

func (h *hdfsSink) open(name string, s *config.Scope, res Resources, m *metrics.Component) Sink {
	rest, hasScheme := cutScheme(h.Path, "hdfs://")
	authority, path, hasPath := strings.Cut(rest, "/")
	var cluster storage.FS
	switch {
	case !hasPath || !hasScheme && authority != "":
		s.Problem("PATH", "an hdfs sink takes hdfs://namenode:8020/directory; for a local directory set TYPE to file")
	case strings.Contains(authority, "@"):
		s.Problem("PATH", "must not hold a user or a password; set "+s.Key("USER"))
	case !s.Failed("KEYTAB"):
		var err error
		fileMode, dirMode := h.modes(s)
		if cluster, err = h.HDFS.open(authority, fileMode, dirMode, m); err != nil {
			s.Problem("PATH", err.Error())
			cluster = nil
		}
	}
	return h.store(name, s, res, m, destination{cluster, "hdfs://" + authority, "/" + path, h.kerberos(), h.User})
}
