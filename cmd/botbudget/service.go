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

	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/internal/logsink"
	"github.com/botbudget/botbudget/internal/operator"
	"github.com/botbudget/botbudget/internal/service"
	"github.com/botbudget/botbudget/middleware"
)

// ServiceFlags are shared by the commands that enforce a policy, which embed them.
type ServiceFlags struct {
	Config      string     `required:"" placeholder:"FILE" help:"The policy, in YAML. SIGHUP reloads it and the files that it names, and keeps the budgets. After a fault the old policy stays in force."`
	Listen      string     `required:"" placeholder:"ADDR" help:"Where to listen for HTTP/1.1 and HTTP/2 in cleartext, such as :8080 or unix:PATH. Port 0 picks a free one, which is logged. Behind a socket, the policy needs trusted_proxies: [unix]."`
	SocketMode  socketMode `default:"660" placeholder:"MODE" help:"The permissions of a --listen socket, in octal. The default is 660: put your web server in its group, or give 666."`
	Redis       string     `env:"BOTBUDGET_REDIS" placeholder:"URL" help:"Share budgets in Redis or Valkey, such as redis://127.0.0.1:6379. A server that is down does not stop the start. Give a URL with a password in the variable."`
	State       string     `placeholder:"FILE" help:"Where to keep quotas and blocks across restarts, or off. Without --redis, the default is a file for this --config and --listen under $$STATE_DIRECTORY, or else in the folder botbudget under $$XDG_STATE_HOME or ~/.local/state."`
	Admin       string     `placeholder:"ADDR" help:"Where to serve /metrics, /healthz and, at /, the status page, such as 127.0.0.1:9090 or unix:PATH (permissions 600). They have no authentication, so keep it private. With BOTBUDGET_ADMIN_TOKEN set, it also serves the caller and usage commands."`
	AdminHost   []string   `placeholder:"NAME" help:"A public DNS name that the status page is reached by, or * for any. May be repeated. IP addresses, localhost and private names need none."`
	DecisionLog string     `placeholder:"FILE" help:"Append a JSON line for each request to this file, or to standard output for -. To rotate it, rename it and send SIGUSR1 or SIGHUP. Lines that cannot be written, as to a FIFO with no reader, are dropped and counted."`
}

// An enforcer answers requests under a policy.
type enforcer interface {
	http.Handler
	service.Enforcer
	Proxies() *clientaddr.Finder
}

// An enforcement is what one enforcing command adds to the ServiceFlags.
type enforcement struct {
	// start is called once, with the Store and the observers in place.
	start func(middleware.Config) (enforcer, error)
	// maxConns bounds the connections to --listen.
	maxConns int
	// about is added to the line that says where the command listens.
	about []slog.Attr
}

// run serves e until ctx ends or the process is told to stop.
func (f *ServiceFlags) run(ctx context.Context, std streams, e enforcement) error {
	// A reload or a rotation is never fatal. One that comes during start-up is done after it.
	reloads, rotations := hold(syscall.SIGHUP), hold(reopenSignals...)
	defer reloads.release()
	defer rotations.release()
	// No reader of a log may stop the serving, by leaving or by not reading.
	signal.Ignore(syscall.SIGPIPE)
	stderr := logsink.NewQueue(std.err, func(error) {})
	defer stderr.Close()
	log := slog.New(slog.NewTextHandler(stderr, nil))
	policy, err := service.Load(f.Config, log)
	if err != nil {
		return wrongCall{err}
	}
	decisions, err := service.OpenDecisionLog(f.DecisionLog, std.out, log)
	if err != nil {
		return wrongCall{fmt.Errorf("--decision-log: %w", err)}
	}
	defer decisions.Close()
	enforcing, err := service.Start(service.Config{Storage: f.storage(), Decisions: decisions, Reports: f.Admin != ""}, policy, e.start)
	if err != nil {
		return err
	}
	defer enforcing.Close()
	if gcIsOursToPace() {
		paceGC()
	}

	ctx, stop := untilSignalled(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	defer rotations.each(decisions.Reopen)()
	defer reloads.each(func() {
		if policy, err := service.Load(f.Config, log); err != nil {
			enforcing.ReloadFailed(err)
		} else {
			enforcing.Reload(policy)
		}
	})()

	listener, err := service.Listen("--listen", f.Listen, fs.FileMode(f.SocketMode))
	if err != nil {
		return err
	}
	defer listener.Close()
	if f.Admin != "" {
		token, err := operator.Token()
		if err != nil {
			return wrongCall{err}
		}
		adminListener, err := service.ListenAdmin("--admin", f.Admin, log)
		if err != nil {
			return err
		}
		pages := enforcing.AdminHandler(append(f.AdminHost, f.Admin), token)
		background.Go(func() { service.ServeAdmin(ctx, adminListener, pages, log) })
	}
	about := append([]slog.Attr{slog.String("addr", listener.Addr().String())}, e.about...)
	about = append(about, slog.String("mode", string(policy.Mode)), slog.String("store", enforcing.Store()))
	log.LogAttrs(ctx, slog.LevelInfo, "botbudget: listening", about...)
	handler := enforcing.Enforcer()
	return service.Serve(ctx, service.Site{
		Listener: listener, Handler: handler, MaxConns: e.maxConns, Proxies: handler.Proxies, Grace: shutdownGrace,
	}, log)
}

func (f *ServiceFlags) storage() service.Storage {
	return service.Storage{
		Redis: f.Redis, RedisSetting: "--redis or BOTBUDGET_REDIS",
		File: f.State, FileSetting: "--state",
		Policy: f.Config, Instance: f.Listen,
	}
}
