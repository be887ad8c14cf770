package cli

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"sluice/bridge/config"
)

const envFileFlag = "env-file"

// variables keeps apart where a verb's variables came from, so that a reload can read the files again.
type variables struct {
	inherited config.Environment // what the process was started with
	files     []envFile          // a later one wins over an earlier one
}

// envFile is one --env-file, as it was read.
type envFile struct {
	path   string
	values config.Environment
	stream bool // a pipe or a device, which can be read only once
}

func readVariables(paths []string) (variables, error) {
	v := variables{inherited: config.ProcessEnvironment()}
	for _, path := range paths {
		file := envFile{path: path, values: config.Environment{}, stream: isStream(path)}
		if err := file.values.AddFile(path); err != nil {
			return variables{}, err
		}
		v.files = append(v.files, file)
	}
	return v, nil
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}

// readAgain returns the variables with each file as it is now. A stream keeps what it gave at the start.
func (v variables) readAgain() (variables, error) {
	v.files = slices.Clone(v.files)
	for i, file := range v.files {
		if file.stream {
			continue
		}
		if isStream(file.path) { // opening it might wait for ever
			return variables{}, config.Problems{{Variable: "--" + envFileFlag, Message: file.path + " is no longer a regular file; put the file back"}}
		}
		v.files[i].values = config.Environment{}
		if err := v.files[i].values.AddFile(file.path); err != nil {
			return variables{}, err
		}
	}
	return v, nil
}

func (v variables) fromFiles() config.Environment {
	env := config.Environment{}
	for _, file := range v.files {
		maps.Copy(env, file.values)
	}
	return env
}

// merged returns the variables that count: the process's own win over any file.
func (v variables) merged() config.Environment {
	env := v.fromFiles()
	maps.Copy(env, v.inherited)
	return env
}

// readOnce are the variables that Go's libraries look at only once in a process's life.
var readOnce = []string{"TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"}

// ineffectiveEdits says which edits a reload from the earlier variables to these cannot follow. It never gives a value.
func (v variables) ineffectiveEdits(earlier variables) (warnings []string) {
	if len(v.files) == 0 {
		warnings = append(warnings, "there is no --env-file, and a process's environment cannot change, so only the files that settings name are read again")
	}
	for _, file := range v.files {
		if file.stream {
			warnings = append(warnings, "--env-file "+file.path+" is not a regular file and cannot be read again, so its variables stay as they were")
		}
	}
	now, before := v.fromFiles(), earlier.fromFiles()
	for _, key := range slices.Sorted(maps.Keys(v.inherited)) {
		if now[key] != before[key] && now[key] != v.inherited[key] {
			warnings = append(warnings, key+" has changed in --env-file, but the process's own environment has it too, and wins; unset it there and restart")
		}
	}
	for _, key := range readOnce {
		if _, inherited := v.inherited[key]; !inherited && now[key] != before[key] {
			warnings = append(warnings, key+" has changed, which may take a restart to have effect")
		}
	}
	return warnings
}

// switchExports changes the process's environment from what one set of variables exports to what another does,
// as config.Environment.ExportOthers would. A variable that stays the same is never unset in between.
func switchExports(from, to config.Environment) {
	for key := range from {
		if _, stays := to[key]; !stays && !isSetting(key) {
			_ = os.Unsetenv(key) // cannot fail on Unix
		}
	}
	for key, value := range to {
		if old, was := from[key]; (!was || old != value) && !isSetting(key) {
			_ = os.Setenv(key, value) // the file's parser has refused what this would
		}
	}
}

func isSetting(key string) bool { return strings.HasPrefix(key, config.Prefix+"_") }

// SettingsInFiles returns the names of the sluice variables that --env-file has given, sorted.
func (c Console) SettingsInFiles() []string { return settingsIn(c.variables.fromFiles()) }

// InheritedSettings returns the names of the sluice variables that the process was started with, sorted.
func (c Console) InheritedSettings() []string { return settingsIn(c.variables.inherited) }

func settingsIn(env config.Environment) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(env)), func(key string) bool { return !isSetting(key) })
}

// DescribeEnvFile replaces what a verb's help says of --env-file.
func DescribeEnvFile(flags *flag.FlagSet, usage string) { flags.Lookup(envFileFlag).Usage = usage }

// WithoutSettings is an action whose result depends on no setting, for the reason given. It says so when --env-file has any.
// That is no refusal, since a wrapper may pass the same file to every verb.
func WithoutSettings(flags *flag.FlagSet, reason string, action Action) Action {
	DescribeEnvFile(flags, "the settings in `FILE` are not used: "+reason)
	return func(c Console, args []string) error {
		if len(c.SettingsInFiles()) > 0 {
			fmt.Fprintln(c.Stderr, "note: the settings in --env-file are not used:", reason)
		}
		return action(c, args)
	}
}
