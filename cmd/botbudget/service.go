package main

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os/signal"
	"sync"
	"syscall"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/admin"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/connlimit"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/logsink"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/operator"
	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

// ServiceFlags are shared by the commands that enforce a policy, which embed them.
type ServiceFlags struct {
	Config      string     `required:"" placeholder:"FILE" help:"The policy, in YAML."`
	Listen      string     `required:"" placeholder:"ADDR" help:"Where to listen, such as :8080 or unix:PATH. Port 0 picks a free one."`
	SocketMode  socketMode `default:"660" placeholder:"MODE" help:"The permissions of a --listen socket, in octal. The default is 660."`
	Redis       string     `env:"BOTBUDGET_REDIS" placeholder:"URL" help:"Share budgets in Redis or Valkey, such as redis://127.0.0.1:6379. Give a URL with a password in the variable."`
	State       string     `placeholder:"FILE" help:"Where to keep quotas and blocks across restarts, or off. Without --redis, the default is a file under $$STATE_DIRECTORY, or else under $$XDG_STATE_HOME or ~/.local/state."`
	Admin       string     `placeholder:"ADDR" help:"Where to serve /metrics, /healthz and the status page. They have no authentication, so keep it private. With BOTBUDGET_ADMIN_TOKEN set, it also serves the caller command."`
	AdminHost   []string   `placeholder:"NAME" help:"A public DNS name that the status page is reached by. May be repeated. IP addresses, localhost and private names need none."`
	DecisionLog string     `placeholder:"FILE" help:"Append a JSON line for each request to this file, or to standard output for -. SIGUSR1 or SIGHUP reopens it."`
}

// An enforcer answers requests under a policy.
type enforcer interface {
	http.Handler
	admin.Enforcer
	Proxies() *clientaddr.Finder
	Reload(middleware.Config) error
	Close() error
}

// A service is what one enforcing command adds to the ServiceFlags.
type service struct {
	// adjust, if set, may change or reject the policy each time that it is read.
	// The Config has its Logger by then.
	adjust func(*middleware.Config) error
	// start is called once, with the Store and the observers in place.
	start func(middleware.Config) (enforcer, error)
	// maxConns bounds the connections to --listen.
	maxConns int
	// about is added to the line that says where the command listens.
	about []slog.Attr
}

// run serves s until ctx ends or the process is told to stop.
func (f *ServiceFlags) run(ctx context.Context, std streams, s service) error {
	// A reload or a rotation is never fatal. One that comes during start-up is done after it.
	reloads, rotations := hold(syscall.SIGHUP), hold(reopenSignals...)
	defer reloads.release()
	defer rotations.release()
	// No reader of a log may stop the serving, by leaving or by not reading.
	signal.Ignore(syscall.SIGPIPE)
	stderr := logsink.NewQueue(std.err, func(error) {})
	defer stderr.Close()
	log := slog.New(slog.NewTextHandler(stderr, nil))
	cfg, err := f.load(s, log)
	if err != nil {
		return wrongCall{err}
	}
	kept, err := f.openState(cfg.MaxCallers, log)
	if err != nil {
		return err
	}
	defer kept.close(log)
	if err := kept.suits(&cfg); err != nil {
		return err
	}
	if kept.fault != nil {
		log.Warn("botbudget: a restart will refill budgets and lift blocks; give --state FILE, or --state off", "error", kept.fault)
	}
	cfg.Store = kept.store
	decisions, err := openDecisionLog(f.DecisionLog, std.out, log)
	if err != nil {
		return wrongCall{fmt.Errorf("--decision-log: %w", err)}
	}
	defer decisions.close()
	cfg.Observe = decisions.observe // nil without a log, which spares each request a copy of its header
	var private *admin.Admin
	if f.Admin != "" {
		token, err := operator.Token()
		if err != nil {
			return wrongCall{err}
		}
		private = admin.New(admin.Config{
			Dropped: decisions.dropped, Token: token, Hosts: append(f.AdminHost, f.Admin), StateFault: kept.faultText(), Log: log,
		})
		cfg.Observe = middleware.Observers(cfg.Observe, private.Observe)
	}
	handler, err := s.start(cfg)
	if err != nil {
		return wrongCall{err}
	}
	defer handler.Close()
	if gcIsOursToPace() {
		paceGC()
	}

	ctx, stop := untilSignalled(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	defer rotations.each(decisions.reopen)()
	defer reloads.each(func() {
		err := f.reload(s, handler, kept, log)
		if private != nil {
			private.Reloaded(err)
		}
	})()

	listener, err := listenAnywhere("--listen", f.Listen, fs.FileMode(f.SocketMode))
	if err != nil {
		return err
	}
	defer listener.Close()
	if private != nil {
		adminListener, err := listenAnywhere("--admin", f.Admin, adminSocketMode)
		if err != nil {
			return err
		}
		log.Info("botbudget: serving metrics and status", "admin", adminListener.Addr().String())
		background.Go(func() {
			pages := site{listener: adminListener, handler: private.Handler(handler), maxConns: connlimit.OfProcess().Admin}
			if err := serve(ctx, pages, log); err != nil {
				log.Error("botbudget: the admin server stopped", "error", err)
			}
		})
	}
	about := append([]slog.Attr{slog.String("addr", listener.Addr().String())}, s.about...)
	log.LogAttrs(ctx, slog.LevelInfo, "botbudget: listening", append(about, slog.String("mode", string(cfg.Mode)), slog.String("store", kept.name))...)
	return serve(ctx, site{listener: listener, handler: handler, maxConns: s.maxConns, proxies: handler.Proxies}, log)
}

func (f *ServiceFlags) load(s service, log *slog.Logger) (middleware.Config, error) {
	cfg, err := configfile.Load(f.Config)
	cfg.Logger = log
	if err == nil && s.adjust != nil {
		err = s.adjust(&cfg)
	}
	return cfg, err
}

// reload reads the policy again, and logs how that went.
func (f *ServiceFlags) reload(s service, e enforcer, kept state, log *slog.Logger) error {
	cfg, err := f.load(s, log)
	if err == nil {
		err = kept.suits(&cfg)
	}
	if err == nil {
		err = e.Reload(cfg)
	}
	if err != nil {
		log.Error("botbudget: the policy was not reloaded, and the old one stays in force", "error", err)
	} else {
		log.Info("botbudget: the policy was reloaded", "mode", cfg.Mode)
	}
	return err
}
