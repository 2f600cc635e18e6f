package cli

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rdmascope/internal/collect"
	"rdmascope/internal/exporter"
	"rdmascope/internal/monitor"
	"rdmascope/internal/record"
)

// compatibility names another exporter whose metrics are wanted too.
type compatibility string

const nodeExporter compatibility = "node-exporter"

type serveCommand struct {
	monitorFlags
	listen, webConfig, textfile string
	compat                      compatibility
	trace, once                 bool
	exporter                    exporter.Exporter
}

func newServeCommand() *cobra.Command {
	var s serveCommand
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Export ports, counters, objects and findings to Prometheus",
		Long: `Serve answers at /metrics until it is interrupted. A scrape reads ports and counters, at most once a second however many
ask. Objects, their owners and the doctor's findings come from a survey that runs in the background.

It needs no privileges. Without them, it cannot see which processes hold a device. --trace needs root.`,
		Example: `  rdmascope serve
  rdmascope serve --listen :17471 --web-config /etc/rdmascope/web.yml --trace
  rdmascope serve --textfile /var/lib/prometheus/node-exporter/rdmascope.prom
  rdmascope serve --once --compat node-exporter`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if s.once {
				return lookAt(s.runOnce)(cmd, args)
			}
			return s.run(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:17471", "listen on `HOST:PORT`; :PORT is every address")
	flags.StringVar(&s.webConfig, "web-config", "", "take TLS and passwords from `FILE`, in exporter-toolkit's format")
	flags.StringVar(&s.textfile, "textfile", "", "keep `FILE` up to date for node_exporter, instead of listening")
	flags.BoolVar(&s.once, "once", false, "write the metrics once, to --textfile or standard output, and exit")
	flags.Var(oneOf(&s.compat, nodeExporter), "compat", "also export the node_infiniband_* metrics")
	flags.BoolVar(&s.trace, "trace", false, "also count connections' outcomes, handshake times and MAD timeouts")
	flags.IntVar(&s.exporter.MaxOwners, "max-owners", exporter.DefaultMaxOwners, "name the `N` owners with the most objects, and sum the rest as \"other\"")
	s.register(cmd, 15*time.Second, "time between surveys, and between textfiles")
	flags.SetNormalizeFunc(acceptToolkitFlags)
	for _, pair := range [][]string{
		{"listen", "textfile"}, {"web-config", "textfile"}, {"listen", "once"}, {"web-config", "once"}, {"trace", "once"}, {"trace", "from"},
	} {
		cmd.MarkFlagsMutuallyExclusive(pair...)
	}
	return cmd
}

// acceptToolkitFlags takes the names that other exporters have for two of the flags.
func acceptToolkitFlags(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "web.listen-address":
		return "listen"
	case "web.config.file":
		return "web-config"
	}
	return pflag.NormalizedName(name)
}

func (s *serveCommand) prepare(cmd *cobra.Command, gap time.Duration) (*monitor.Surveyor, error) {
	switch flags := cmd.Flags(); {
	case s.exporter.MaxOwners < 0:
		return nil, errors.New("--max-owners cannot be negative")
	case flags.Changed("textfile") && !strings.HasSuffix(s.textfile, ".prom"):
		return nil, errors.New("--textfile: node_exporter reads only files whose names end in .prom")
	case flags.Changed("web-config") && s.webConfig == "":
		return nil, errors.New("--web-config is empty")
	case s.listen == "":
		return nil, errors.New("--listen is empty")
	}
	host, surveyor, err := s.open(cmd, gap)
	if err != nil {
		return nil, err
	}
	s.exporter.ReadPorts, s.exporter.NodeExporterNames = host.ReadPorts, s.compat == nodeExporter
	surveyor.Warn = warner(cmd)
	return surveyor, nil
}

func (s *serveCommand) runOnce(cmd *cobra.Command, _ []string) error {
	surveyor, err := s.prepare(cmd, collect.DoctorGap)
	if err != nil {
		return err
	}
	survey, err := surveyor.Next(cmd.Context())
	if err != nil {
		return err
	}
	s.exporter.Publish(survey)
	if s.textfile != "" {
		return flagError("--textfile", s.exporter.WriteTextfile(cmd.Context(), s.textfile))
	}
	page, err := s.exporter.Page(cmd.Context())
	if err == nil {
		_, err = cmd.OutOrStdout().Write(page)
	}
	return err
}

func (s *serveCommand) run(cmd *cobra.Command) (err error) {
	surveyor, err := s.prepare(cmd, 0)
	if err != nil {
		return err
	}
	if s.trace {
		tracer, session := exporter.NewTracer(), newSession(cmd)
		if err := session.Follow(tracer, record.StormBufferSize()); err != nil {
			return flagError("--trace", err)
		}
		defer func() { err = errors.Join(err, session.Close()) }()
		s.exporter.Tracer = tracer
	}
	ctx := cmd.Context()
	if s.textfile != "" {
		return flagError("--textfile", s.exporter.KeepTextfile(ctx, s.textfile, surveyor.Repeat(ctx, s.interval), s.interval, warner(cmd)))
	}
	config, err := exporter.LoadWebConfig(s.webConfig)
	if err != nil {
		return flagError("--web-config", err)
	}
	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return flagError("--listen", err)
	}
	cmd.PrintErrf("serving %s://%s/metrics\n", config.Scheme(), listener.Addr())
	go s.exporter.PublishAll(ctx, surveyor.Repeat(ctx, s.interval))
	return s.exporter.Serve(ctx, listener, config, cmd.ErrOrStderr())
}

// flagError names the flag that an error is about. It returns nil for nil.
func flagError(flag string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", flag, err)
}
