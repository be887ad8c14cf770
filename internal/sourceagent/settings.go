package sourceagent

import (
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"sluice/bridge/config"
)

// Settings are the agent's own variables.
type Settings struct {
	AgentID         string        `env:"AGENT_ID" desc:"Names this agent's positions and transactions in Kafka, so it must be stable and unique among agents with sources. Unset, it is the host name."`
	AdminAddr       string        `env:"ADMIN_ADDR" default:"127.0.0.1:9480" desc:"Where metrics, health checks and the status page are served, as host:port, or off."`
	AdminPprof      bool          `env:"ADMIN_PPROF" default:"false" desc:"Also serve Go's profiles under /debug/pprof/."`
	LogLevel        string        `env:"LOG_LEVEL" default:"info" oneof:"trace,debug,info,warn,error" desc:"The least level that is logged."`
	ShutdownTimeout time.Duration `env:"SHUTDOWN_TIMEOUT" default:"30s" min:"1s" desc:"How long a stop may take to flush sources and commit open transactions."`
	StallTimeout    time.Duration `env:"STALL_TIMEOUT" default:"1m" min:"1s" desc:"How long a sink's partition may have lag and make no progress before the log and status say so."`
	MemoryLimit     config.Size   `env:"MEMORY_LIMIT" default:"256MiB" min:"32MiB" desc:"The memory that all sources and sinks share."`
	ScratchDir      string        `env:"SCRATCH_DIR" desc:"Where sinks keep open transactions. It should be a disk, not memory. Unset, it is the system's temporary folder."`
	ScratchLimit    config.Size   `env:"SCRATCH_LIMIT" default:"4GiB" min:"1MiB" desc:"The scratch space that all sinks share. From three quarters of it on, the larger transactions roll early."`
}

// AdminOff is the admin address that turns the server off.
const AdminOff = "off"

// Validate implements config.Settings.
func (a *Settings) Validate(s *config.Scope) {
	if a.AgentID == "" {
		var err error
		if a.AgentID, err = os.Hostname(); err != nil {
			s.Problem("AGENT_ID", "is required, as the host name is unknown: "+err.Error())
		}
	}
	if a.ScratchDir == "" {
		a.ScratchDir = os.TempDir()
	}
	if strings.EqualFold(a.AdminAddr, AdminOff) {
		a.AdminAddr = AdminOff
		return
	}
	_, port, err := net.SplitHostPort(a.AdminAddr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		s.Problem("ADMIN_ADDR", strconv.Quote(a.AdminAddr)+" is neither host:port, such as 127.0.0.1:9480, nor off")
	}
}

// sourceMemory is the sources' share of the memory limit. Package bridge has those of the sinks.
func (a *Settings) sourceMemory(withSinks bool) int64 {
	if withSinks {
		return int64(a.MemoryLimit) / 4
	}
	return int64(a.MemoryLimit) / 2
}
