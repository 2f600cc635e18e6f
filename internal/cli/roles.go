package cli

import (
	"rdmascope/internal/check/second"
	"rdmascope/internal/check/suite"
	"rdmascope/internal/child"
	"rdmascope/internal/collect"
	"rdmascope/internal/lab/guest"
)

// role is a job that this program does instead of running a command line.
type role struct {
	isCurrent func() bool
	run       func() error
}

// roles lists every job for which this program is started by itself or, in the lab, by the kernel.
func roles() []role {
	return []role{
		{guest.IsInit, guest.Main},
		{child.Agent.IsCurrent, suite.ServeAgent},
		{child.Worker.IsCurrent, serveAsWorker},
		{child.DeviceQuery.IsCurrent, collect.ServeDeviceQuery},
		{child.SecondNode.IsCurrent, func() error { return second.Main() }},
		{child.PingServer.IsCurrent, second.PingServerMain},
	}
}
