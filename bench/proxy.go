package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"text/tabwriter"
	"time"
)

const (
	proxyScenario    = "proxy, 64 connections"
	proxyConnections = 64
	// proxySlice is long enough to hold garbage collections, and to have a p99.
	proxySlice = 250 * time.Millisecond
)

// reportProxy sets the botbudget command against nginx with limit_req, Caddy's reverse_proxy if
// that is on PATH, and the build at other if that is not empty.
// All stand before one upstream, and share
// the machine's cores with it and with the callers.
func reportProxy(out io.Writer, other string, rounds int) error {
	if _, err := exec.LookPath("nginx"); err != nil {
		log.Print("no nginx on PATH, so the proxy is left out")
		return nil
	}
	dir, err := os.MkdirTemp("", "botbudget-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	group := &servers{dir: dir}
	defer group.stop()
	proxies, err := group.startProxies(other)
	if err != nil {
		return err
	}
	for round := -1; round < rounds; round++ { // the first warms up
		for i := range proxies {
			p := proxies[(i+round+1)%len(proxies)]
			rate, p99, err := p.timeSlice()
			if err != nil {
				return fmt.Errorf("%s: %s: %w", proxyScenario, p.name, err)
			}
			if round >= 0 {
				p.rates, p.p99s = append(p.rates, rate), append(p.p99s, p99)
			}
		}
	}

	table, ours := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), proxies[0]
	fmt.Fprintln(table, "\nscenario\tpeer\ttimes faster\tquartiles\tour p99 over peer's\tquartiles\tour req/s\tpeer req/s\tour p99 ms\tpeer p99 ms")
	for _, peer := range proxies[1:] {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.0f\t%.0f\t%.1f\t%.1f\n", proxyScenario, peer.name,
			ratioColumns(ours.rates, peer.rates), ratioColumns(ours.p99s, peer.p99s),
			quartile(ours.rates, 2), quartile(peer.rates, 2), quartile(ours.p99s, 2), quartile(peer.p99s, 2))
	}
	return table.Flush()
}

// ratioColumns gives the median and the quartiles of the ratios within each round.
func ratioColumns(ours, theirs []float64) string {
	ratios := make([]float64, len(ours))
	for r := range ratios {
		ratios[r] = ours[r] / theirs[r]
	}
	return fmt.Sprintf("%.2f\t%.2f-%.2f", quartile(ratios, 2), quartile(ratios, 1), quartile(ratios, 3))
}

// A timedProxy is a running proxy, with its callers and a result for each slice.
type timedProxy struct {
	name        string
	callers     []*connection
	rates, p99s []float64
}

// timeSlice returns the requests a second, and their p99 in milliseconds. Each
// caller sends its next request when it has its answer.
func (p *timedProxy) timeSlice() (rate, p99 float64, err error) {
	var wg sync.WaitGroup
	errs, start := make([]error, len(p.callers)), time.Now()
	for i, c := range p.callers {
		wg.Go(func() { errs[i] = c.callUntil(start.Add(proxySlice)) })
	}
	wg.Wait()
	elapsed := time.Since(start)
	var waits []time.Duration
	for i, c := range p.callers {
		if errs[i] != nil {
			return 0, 0, errs[i]
		}
		waits = append(waits, c.waits...)
	}
	slices.Sort(waits)
	return float64(len(waits)) / elapsed.Seconds(), waits[len(waits)*99/100].Seconds() * 1000, nil
}

// A connection is a keep-alive caller. It does without http.Client, whose cost on
// shared cores would make all proxies look alike.
type connection struct {
	net.Conn
	in      *bufio.Reader
	request []byte
	// proof starts a header line, in any letter case, that shows the request was metered.
	proof []byte
	waits []time.Duration
}

func connect(addr, proof string) (*connection, error) {
	var request bytes.Buffer
	if err := browserRequest().Write(&request); err != nil {
		return nil, err
	}
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn, in: bufio.NewReader(conn), request: request.Bytes(), proof: []byte(proof)}, nil
}

func (c *connection) callUntil(end time.Time) error {
	c.waits = c.waits[:0]
	if err := c.SetDeadline(end.Add(10 * time.Second)); err != nil {
		return err
	}
	for {
		sent := time.Now()
		if err := c.call(); err != nil {
			return err
		}
		now := time.Now()
		if c.waits = append(c.waits, now.Sub(sent)); now.After(end) {
			return nil
		}
	}
}

var (
	okStatusLine    = fmt.Appendf(nil, "HTTP/1.1 %d OK\r\n", http.StatusOK)
	errWrongMessage = errors.New("the answer was not metered, or not the upstream's")
)

func (c *connection) call() error {
	if _, err := c.Write(c.request); err != nil {
		return err
	}
	line, err := c.in.ReadSlice('\n')
	if err == nil && !bytes.Equal(line, okStatusLine) {
		return fmt.Errorf("the answer began %q", line)
	}
	metered := false
	for err == nil && len(line) > len("\r\n") {
		line, err = c.in.ReadSlice('\n')
		metered = metered || len(line) > len(c.proof) && bytes.EqualFold(line[:len(c.proof)], c.proof)
	}
	if err != nil {
		return err
	}
	body, err := c.in.Peek(len(okBody))
	if err != nil {
		return err
	}
	if !metered || !bytes.Equal(body, okBody) {
		return errWrongMessage
	}
	_, err = c.in.Discard(len(body))
	return err
}
