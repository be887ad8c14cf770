package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"sluice/cmd/internal/cli"
)

const flumeSample = "testdata/flume.conf"

func readSample(t *testing.T) string {
	text, err := os.ReadFile(flumeSample)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// unwrapped joins the lines of each comment.
func unwrapped(output string) string { return strings.ReplaceAll(output, "\n#   ", " ") }

func TestImportGivesWhatCheckAccepts(t *testing.T) {
	for agent, wanted := range map[string][]string{
		"edge": {
			`SOURCE_WEBACCESS_PATHS='/var/log/web/access*.log'`, "SOURCE_WEBERRORS_PATHS=/var/log/web/error.log,/var/log/web/crash.log\n",
			"SOURCE_WEBERRORS_INTERCEPTORS=weberrorskind,webi1,webi2\n", "SOURCE_WEBACCESS_INTERCEPTORS=webi1,webi2\n", "INTERCEPTOR_WEBERRORSKIND_VALUE=error\n",
			"SOURCE_WEBERRORS_FLUME_POSITION_FILE=/var/lib/flume/taildir_position.json\n", "INTERCEPTOR_WEBI1_USE_IP=false", "INTERCEPTOR_WEBI2_TYPE=uuid",
			`SOURCE_CMD_COMMAND="vmstat 5 '|' cat"`, "SOURCE_CMD_RESTART_THROTTLE=10000ms", "SOURCE_CMD_TOPIC=edge-disk\n",
			"SOURCE_SYSP5141_LISTEN=tcp://127.0.0.1:5141", "INTERCEPTOR_SYSP5141PORT_VALUE=5141", "SOURCE_SYSP5140_KEEP_FIELDS=timestamp,hostname",
			"Kafka now makes the hop to collector-2:4141",
		},
		"collector": {
			"KAFKA_BROKERS=kafka-1:9092,kafka-2:9092\n", "SOURCE_RPC_LISTEN=tcp://0.0.0.0:4141", "SOURCE_RPC_TOPIC=flume-channel,collector-mem\n",
			"SOURCE_RPC_TLS_KEY_FILE=/etc/flume/server.jks.pem", "SOURCE_NC_LISTEN='tcp://[::1]:44444'", "SOURCE_NC_ACK=false",
			"SOURCE_NC_ENCODING=flume", "SINK_PEEK_ENCODING=flume", "GROUP_G1_ENCODING=flume",
			"GROUP_G1_SINKS=main,standby\n", "GROUP_G1_GROUP_ID=flume\n", "GROUP_G1_MAX_PENALTY=10000ms",
			"SINK_MAIN_FORMAT=sequence", "SINK_MAIN_PATH_TIME=kafka", "SINK_MAIN_TIME_ZONE=Local", "SINK_STANDBY_PATH=/data/100%%\n",
			"hdfs.rollCount: this makes tiny files", "default hdfs.rollSize, 1024 bytes, would make tiny files", "may be meant as hdfs.fileType",
			"isolation.level = read_committed", "Ignored: sinks.retired.type",
		},
		"lake": {
			"SINK_K1_TOPICS=clicks,orders\n", "SINK_K1_GROUP_ID=to-lake\n", "SINK_K1_CODEC=gzip", "SINK_K1_FILE_PREFIX=part.\n", "SINK_K1_USER=etl",
			"file names end in .log.txt.gz", "KAFKA_TLS=true", "KAFKA_SASL_MECHANISM=scram-sha-256", `KAFKA_SASL_PASSWORD="it's \$ecret"`, "k1 drains the same channel",
		},
	} {
		code, output, stderr := sluice(t, "", "import", flumeSample, "--agent", agent)
		if code != cli.ExitDone || strings.Contains(output+stderr, "hunter2") || strings.Contains(stderr, "ecret") {
			t.Fatalf("%s: exit %d: %s%s", agent, code, output, stderr)
		}
		for _, want := range wanted {
			if !strings.Contains(unwrapped(output), want) {
				t.Errorf("%s lacks %q", agent, want)
			}
		}
		if code, _, stderr := sluice(t, "", "check", "--offline", "--env-file", write(t, "sluice.env", output)); code != cli.ExitDone {
			t.Errorf("%s: %s", agent, stderr)
		}
		if t.Failed() {
			t.Fatal(output)
		}
	}
}

func TestImportAccountsForEveryProperty(t *testing.T) {
	for _, agent := range []string{"edge", "collector", "lake"} {
		_, output, _ := sluice(t, "", "import", flumeSample, "--agent", agent)
		var listed []string
		for section := range strings.SplitSeq(unwrapped(output), "\n\n") {
			title := strings.Fields(strings.SplitN(section, "\n", 2)[0])
			for _, note := range regexp.MustCompile(`(?m)^# [A-Za-z ]+: ([\w.-]+(?:, [\w.-]+)*)(?::|$)`).FindAllStringSubmatch(section, -1) {
				for key := range strings.SplitSeq(note[1], ", ") {
					listed = append(listed, title[len(title)-1]+"."+key)
				}
			}
		}
		for _, key := range regexp.MustCompile(`(?m)^`+agent+`\.\S+`).FindAllString(readSample(t), -1) {
			if !slices.Contains(listed, key) {
				t.Errorf("%s has vanished", key)
			}
		}
	}
}

func TestImportReadsFilesAsPeopleSaveThem(t *testing.T) {
	clean := readSample(t)
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(clean)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	_, want, _ := sluice(t, "", "import", flumeSample, "--agent", "edge")
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "GBK": gbk, "UTF-16": utf16,
		"BOM":             "\ufeff" + clean[strings.Index(clean, "edge."):],
		"spaces":          regexp.MustCompile(`([^\\])\n`).ReplaceAllString(clean, "$1 \t\n  "),
		"colons":          strings.ReplaceAll(clean, " = ", ":"),
		"no last newline": strings.TrimSpace(clean),
	} {
		if _, got, stderr := sluice(t, "", "import", write(t, "flume.conf", text), "--agent", "edge"); got != want {
			t.Errorf("%s: %s%s", name, got, stderr)
		}
	}
}

func TestImportSaysWhatItCannotDo(t *testing.T) {
	const agent = `a.sources = r
a.channels = c
a.sinks = k
a.sources.r.type = netcat
a.sources.r.bind = localhost
a.sources.r.port = 1
a.sources.r.channels = c
a.channels.c.type = memory
a.sinks.k.type = hdfs
a.sinks.k.channel = c
a.sinks.k.hdfs.path = hdfs://nn:8020/logs
`
	const interceptor, kafkaSource = "a.sources.r.interceptors = i\na.sources.r.interceptors.i.", "a.sources.r.type = org.apache.flume.source.kafka.KafkaSource\n" +
		"a.sources.r.kafka.bootstrap.servers = k:9092\na.sources.r.kafka.topics = t\n"
	const extractor = interceptor + "type = regex_extractor\na.sources.r.interceptors.i.regex = ^([0-9]+)\n" +
		"a.sources.r.interceptors.i.serializers = s\na.sources.r.interceptors.i.serializers.s.name = timestamp"
	t.Setenv("HADOOP_CONF_DIR", "")
	for more, want := range map[string]struct {
		code int
		text string
	}{
		"a.sources.r.type = com.example.ExecSource":                                    {cli.ExitFailed, "com.example.ExecSource"},
		"a.sinks.k.type = hbase":                                                       {cli.ExitFailed, "keep this sink in Flume"},
		"a.sinks.k.serializer = com.example.Csv$Builder":                               {cli.ExitDone, "Flume ignores it in a SequenceFile"},
		"a.sinks.k.hdfs.codeC = lzop":                                                  {cli.ExitFailed, "a codec that sluice writes"},
		"a.sinks.k.hdfs.path = s3a://bucket/logs":                                      {cli.ExitFailed, "writes to hdfs://"},
		"a.sinks.k.hdfs.path = hdfs://cluster/logs":                                    {cli.ExitFailed, "HADOOP_CONF_DIR"},
		"a.sinks.k.hdfs.path = file:///logs/50%-%Y":                                    {cli.ExitDone, "PATH=/logs/50%%-%Y"},
		"a.sinks.k.hdfs.rollSize = 0 # never":                                          {cli.ExitFailed, "a comment needs a line of its own"},
		"a.sinks.k.hdfs.timeZone = GMT-05:00":                                          {cli.ExitDone, "TIME_ZONE=Etc/GMT+5"},
		"a.sinks.k.hdfs.filePrefix = \xb2\xe2":                                         {cli.ExitFailed, "save the file as UTF-8"},
		"a.sinks.k.channel = d":                                                        {cli.ExitFailed, "one of the agent's channels"},
		"a.sources.r.port = ${env:NO_SUCH_PORT}":                                       {cli.ExitFailed, "set NO_SUCH_PORT"},
		"a.sources.r.port = ${sys:port}":                                               {cli.ExitFailed, "only inside Flume"},
		"a.sources.r.port = ${p}\np = 77":                                              {cli.ExitDone, "localhost:77"},
		"a.sources.r.type = avro\na.sources.r.ipFilter=true":                           {cli.ExitFailed, "open to all"},
		"a.sources.r.selector.type = multiplexing":                                     {cli.ExitDone, "TOPIC=a-r-unrouted"},
		interceptor + "type = com.example.Etl$Builder":                                 {cli.ExitFailed, "com.example.Etl"},
		interceptor + "type = regex_filter\na.sources.r.interceptors.i.regex = ^(?!x)": {cli.ExitFailed, "look-around"},
		kafkaSource + interceptor + "type = static":                                    {cli.ExitFailed, "only in its own sources"},
		kafkaSource + interceptor + "type = com.example.Etl$Builder":                   {cli.ExitFailed, "marked Fill in"},
		kafkaSource + "a.sources.r.kafka.topics.regex = ^logs-[0-9]+$":                 {cli.ExitDone, "TOPICS_PATTERN='^logs-[0-9]+$'"},
		kafkaSource + extractor:                                                        {cli.ExitDone, "PARSE_PATTERN='^(?<timestamp>[0-9]+)'"},
		kafkaSource + "a.sinks.k.type = org.apache.flume.sink.kafka.KafkaSink":         {cli.ExitFailed, "does not copy one topic"},
		"a.sinks.k.type = org.apache.flume.sink.kafka.KafkaSink\na.sinks.k.brokerList = k:9092\na.sinks.k.topic = out": {cli.ExitDone, "SOURCE_R_TOPIC=out\nSLUICE_SOURCE_R_KEY_HEADER=key"},
		"a.sinks = k l\na.sinks.l.type = file_roll\na.sinks.l.channel = c\na.sinks.l.sink.directory = /l":              {cli.ExitDone, "GROUP_C_SINKS=k,l"},
		"a.sources.r.channels = c d\na.channels.d.type = file":                                                         {cli.ExitFailed, `"d" is not one of the agent's channels: a.channels has "c"; the file has its properties, so add it`},
		"a.sources.r.channels = c d e": {cli.ExitFailed, `"d", "e" are not among the agent's channels: a.channels has "c"; correct the name`},
		"a.sources.r.selector.type = multiplexing\na.sources.r.selector.mapping.x = C": {cli.ExitFailed, `"C" is not one of the agent's channels`},
		"a.channels =":     {cli.ExitFailed, `"c" is not one of the agent's channels: a.channels is not set`},
		"a.channels = c,d": {cli.ExitFailed, "put only spaces between names"},
		"a.sinkgroups = g\na.sinkgroups.g.sinks = k l": {cli.ExitDone, `"l" is not one of the agent's sinks: a.sinks has "k"`},
		"a.sinks = k # the lake":                       {cli.ExitFailed, "a comment needs a line of its own"},
		"b.sinks = k":                                  {cli.ExitUsage, "--agent: a, b"},
		"a.sources = r \\ \n s":                        {cli.ExitUsage, "line 12 has a space after"},
		`a.x = C:\users`:                               {cli.ExitUsage, "Line 12"},
		"#" + strings.Repeat("x", 1<<20):               {cli.ExitUsage, "over 1 MiB"},
	} {
		code, stdout, stderr := sluice(t, "", "import", write(t, "flume.conf", agent+more))
		if text := map[bool]string{true: unwrapped(stdout), false: stderr}[code == cli.ExitDone]; code != want.code || !strings.Contains(text, want.text) {
			t.Errorf("%.200s: exit %d: %s%s", more, code, stdout, stderr)
		}
	}
}
