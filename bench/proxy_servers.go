package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// proxyPolicy is threeWindows as a file.
const proxyPolicy = `
mode: enforce
origins: [` + origin + `]
tiers:
  T2:
    limits:
      - {name: minute, quota: 100000000, window: 1m}
      - {name: hour, quota: 100000000, window: 1h}
      - {name: day, quota: 100000000, window: 24h}
`

// nginxConfig takes a number of workers and the rest of the http block.
const nginxConfig = `
daemon off;
worker_processes %s;
pid nginx.pid;
events {}
http {
	access_log off;
	keepalive_requests 1000000000;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	%s
}
`

const nginxUpstream = `server { listen %s; location / { return 200 "%s"; } }`

const nginxLimiter = `
	limit_req_zone $binary_remote_addr zone=callers:10m rate=1000000r/s;
	upstream app { server %s; keepalive 64; keepalive_requests 1000000000; }
	server {
		listen %s reuseport;
		location / {
			limit_req zone=callers burst=1000000 nodelay;
			add_header X-Limit $limit_req_status;
			proxy_pass http://app;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_set_header Host $host;
			proxy_set_header X-Forwarded-For $remote_addr;
		}
	}`

// caddyConfig limits nobody, since Caddy has no limiter of its own.
const caddyConfig = `{
	admin off
	auto_https off
}
http://:%s {
	bind 127.0.0.1
	header X-Proxy caddy
	reverse_proxy %s {
		transport http {
			keepalive_idle_conns_per_host 64
		}
	}
}
`

// servers are processes on loopback, with their files in dir.
type servers struct {
	dir      string
	cleanUps []func()
}

// startProxies returns this tree's proxy first.
func (s *servers) startProxies(other string) ([]*timedProxy, error) {
	program, policy := filepath.Join(s.dir, "botbudget"), filepath.Join(s.dir, "botbudget.yaml")
	if out, err := exec.Command("go", "build", "-C", "..", "-o", program, "./cmd/botbudget").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the proxy, which needs bench as the working directory: %w\n%s", err, out)
	}
	if err := os.WriteFile(policy, []byte(proxyPolicy), 0o600); err != nil {
		return nil, err
	}
	upstream, err := s.start(s.nginx("1", func(addr string) string { return fmt.Sprintf(nginxUpstream, addr, okBody) }))
	if err != nil {
		return nil, err
	}
	botbudget := func(program string) launcher {
		return func(addr string) (*exec.Cmd, error) {
			cmd := exec.Command(program, "proxy", "--config", policy, "--listen", addr, "--upstream", "http://"+upstream)
			cmd.Env = append(os.Environ(), "STATE_DIRECTORY="+s.dir)
			return cmd, nil
		}
	}
	limiter := s.nginx("auto", func(addr string) string { return fmt.Sprintf(nginxLimiter, upstream, addr) })

	type contender struct {
		name   string
		launch launcher
		proof  string
	}
	contenders := []contender{{"botbudget", botbudget(program), "RateLimit:"}, {"nginx", limiter, "X-Limit: PASSED"}}
	if _, err := exec.LookPath("caddy"); err == nil {
		contenders = append(contenders, contender{"Caddy", s.caddy(upstream), "X-Proxy: caddy"})
	}
	if other != "" {
		contenders = append(contenders, contender{filepath.Base(other), botbudget(other), "RateLimit:"})
	}
	var proxies []*timedProxy
	for _, c := range contenders {
		p, err := s.startProxy(c.name, c.launch, c.proof)
		if err != nil {
			return nil, err
		}
		proxies = append(proxies, p)
	}
	return proxies, nil
}

func (s *servers) startProxy(name string, launch launcher, proof string) (*timedProxy, error) {
	addr, err := s.start(launch)
	if err != nil {
		return nil, err
	}
	p := &timedProxy{name: name}
	for range proxyConnections {
		c, err := connect(addr, proof)
		if err != nil {
			return nil, err
		}
		p.callers, s.cleanUps = append(p.callers, c), append(s.cleanUps, func() { _ = c.Close() })
	}
	return p, nil
}

// A launcher returns the command for a server that listens on addr.
type launcher func(addr string) (*exec.Cmd, error)

func (s *servers) nginx(workers string, block func(addr string) string) launcher {
	return func(addr string) (*exec.Cmd, error) {
		dir, err := os.MkdirTemp(s.dir, "nginx")
		if err != nil {
			return nil, err
		}
		config := filepath.Join(dir, "nginx.conf")
		return exec.Command("nginx", "-p", dir, "-c", config, "-e", "stderr"),
			os.WriteFile(config, fmt.Appendf(nil, nginxConfig, workers, block(addr)), 0o600)
	}
}

func (s *servers) caddy(upstream string) launcher {
	return func(addr string) (*exec.Cmd, error) {
		_, port, _ := net.SplitHostPort(addr)
		config := filepath.Join(s.dir, "Caddyfile")
		cmd := exec.Command("caddy", "run", "--config", config)
		cmd.Env = []string{"HOME=" + s.dir}
		return cmd, os.WriteFile(config, fmt.Appendf(nil, caddyConfig, port, upstream), 0o600)
	}
}

// start returns a server's address once it listens.
func (s *servers) start(launch launcher) (addr string, err error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	addr = free.Addr().String()
	cmd, err1 := launch(addr)
	output, err2 := os.CreateTemp(s.dir, "output")
	if err := errors.Join(err1, err2, free.Close()); err != nil {
		return "", err
	}
	defer output.Close()
	cmd.Stderr = output
	if err := cmd.Start(); err != nil {
		return "", err
	}
	s.cleanUps = append(s.cleanUps, func() { _ = errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()) })
	for range 500 {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return addr, conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	said, _ := os.ReadFile(output.Name())
	return "", fmt.Errorf("%s did not listen on %s\n%s", cmd.Path, addr, said)
}

func (s *servers) stop() {
	for _, cleanUp := range slices.Backward(s.cleanUps) {
		cleanUp()
	}
}
