package sourceagent

import (
	"context"

	"sluice/bridge/admin"
)

// AdminServer is the admin server of one agent, or of several that run one after another.
// Its zero value is closed, and it is not for concurrent use.
type AdminServer struct {
	server *admin.Server // nil while closed
	addr   string        // as the settings give it
	stop   func()
}

// open listens at an agent's address, unless it does already.
func (s *AdminServer) open(a *Agent, version string) error {
	if s.addr != a.Settings.AdminAddr {
		s.Close() // first, as the new address may have the same port
	}
	if s.server != nil || a.Settings.AdminAddr == AdminOff {
		return nil
	}
	server, err := admin.Listen(a.adminOptions(version))
	if err != nil {
		return err
	}
	log := a.Log
	log.Info().Str("url", "http://"+server.Addr()+"/").Msg("serving the status page, /metrics, /healthz and /readyz")
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(ctx); err != nil {
			log.Error().Msg(err.Error())
		}
	}()
	s.server, s.addr, s.stop = server, a.Settings.AdminAddr, func() { cancel(); <-done }
	return nil
}

// show turns the server to an agent that has started.
func (s *AdminServer) show(a *Agent, version string) {
	if s.server != nil {
		s.server.Show(a.adminOptions(version))
	}
}

// ReportReloading fails the readiness check until the next agent has started.
func (s *AdminServer) ReportReloading() {
	if s.server != nil {
		s.server.ReportReloading()
	}
}

// Close returns once the port is free.
func (s *AdminServer) Close() {
	if s.server != nil {
		s.stop()
	}
	*s = AdminServer{}
}

func (a *Agent) adminOptions(version string) admin.Options {
	s := a.Settings
	return admin.Options{Addr: s.AdminAddr, Pprof: s.AdminPprof, AgentID: s.AgentID, Version: version, Registry: a.Registry}
}
