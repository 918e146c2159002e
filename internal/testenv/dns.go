package testenv

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// A DNSMode is how a [DNS] server treats queries.
type DNSMode int

// The modes of a [DNS] server.
const (
	DNSAnswer   DNSMode = iota // answers from its records, or NXDOMAIN
	DNSSilent                  // never answers
	DNSServFail                // answers SERVFAIL
	DNSGarbage                 // answers with a record that cannot be parsed
)

// A DNS is a name server on loopback UDP. It is safe for concurrent use.
type DNS struct {
	conn net.PacketConn

	mu        sync.Mutex
	mode      DNSMode
	nameModes map[string]DNSMode
	pointers  map[string][]string
	hosts     map[string][]netip.Addr
	asked     []string
}

// NewDNS starts a server with no records, which stops when the test ends.
func NewDNS(tb testing.TB) *DNS {
	tb.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		tb.Fatalf("starting a DNS server: %v", err)
	}
	d := &DNS{
		conn:      conn,
		nameModes: map[string]DNSMode{},
		pointers:  map[string][]string{},
		hosts:     map[string][]netip.Addr{},
	}
	var serving sync.WaitGroup
	serving.Go(d.serve)
	tb.Cleanup(func() {
		conn.Close()
		serving.Wait()
	})
	return d
}

// Resolver returns a resolver that asks only d.
func (d *DNS) Resolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "udp", d.conn.LocalAddr().String())
		if err == nil {
			// Package net would sit out its deadline, which slows a test's cleanup.
			context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}}
}

// AddPTR adds name to the reverse records of addr.
func (d *DNS) AddPTR(addr netip.Addr, name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	owner := reverseName(addr.Unmap())
	d.pointers[owner] = append(d.pointers[owner], absolute(name))
}

// AddHost adds addr to the A or AAAA records of name.
func (d *DNS) AddHost(name string, addr netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	owner := strings.ToLower(absolute(name))
	d.hosts[owner] = append(d.hosts[owner], addr.Unmap())
}

// Clear removes every record.
func (d *DNS) Clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.pointers)
	clear(d.hosts)
}

// SetMode changes how queries are treated from now on.
func (d *DNS) SetMode(mode DNSMode) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.mode = mode
}

// SetNameMode overrides the mode for queries about one name.
func (d *DNS) SetNameMode(name string, mode DNSMode) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nameModes[strings.ToLower(absolute(name))] = mode
}

// Queries returns how many queries have arrived, answered or not.
func (d *DNS) Queries() int { return len(d.Asked()) }

// Asked returns the name in each query so far, in lower case with a final dot.
func (d *DNS) Asked() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.asked)
}

func (d *DNS) serve() {
	buf := make([]byte, 4096)
	for {
		n, peer, err := d.conn.ReadFrom(buf)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(buf[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		if reply := d.reply(query); reply != nil {
			_, _ = d.conn.WriteTo(reply, peer) // the client may have given up
		}
	}
}

func (d *DNS) reply(query dnsmessage.Message) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	question := query.Questions[0]
	name := strings.ToLower(question.Name.String())
	d.asked = append(d.asked, name)
	mode, ok := d.nameModes[name]
	if !ok {
		mode = d.mode
	}

	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RecursionAvailable: true},
		Questions: query.Questions,
	}
	var bodies []dnsmessage.ResourceBody
	switch mode {
	case DNSSilent:
		return nil
	case DNSServFail:
		reply.RCode = dnsmessage.RCodeServerFailure
	case DNSGarbage:
		// One byte is neither a name nor an address.
		bodies = append(bodies, &dnsmessage.UnknownResource{Type: question.Type, Data: []byte{0xff}})
	case DNSAnswer:
		bodies = d.records(name, question.Type)
		if len(d.pointers[name])+len(d.hosts[name]) == 0 {
			reply.RCode = dnsmessage.RCodeNameError
		}
	}
	for _, body := range bodies {
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 60}
		reply.Answers = append(reply.Answers, dnsmessage.Resource{Header: header, Body: body})
	}
	packet, err := reply.Pack()
	if err != nil {
		panic(fmt.Sprintf("testenv: the records of %s cannot be sent: %v", name, err))
	}
	return packet
}

func (d *DNS) records(name string, kind dnsmessage.Type) (bodies []dnsmessage.ResourceBody) {
	if kind == dnsmessage.TypePTR {
		for _, target := range d.pointers[name] {
			bodies = append(bodies, &dnsmessage.PTRResource{PTR: dnsmessage.MustNewName(target)})
		}
	}
	for _, addr := range d.hosts[name] {
		switch {
		case kind == dnsmessage.TypeA && addr.Is4():
			bodies = append(bodies, &dnsmessage.AResource{A: addr.As4()})
		case kind == dnsmessage.TypeAAAA && addr.Is6():
			bodies = append(bodies, &dnsmessage.AAAAResource{AAAA: addr.As16()})
		}
	}
	return bodies
}

func absolute(name string) string { return strings.TrimSuffix(name, ".") + "." }

func reverseName(addr netip.Addr) string {
	var name strings.Builder
	for _, b := range slices.Backward(addr.AsSlice()) {
		if addr.Is4() {
			fmt.Fprintf(&name, "%d.", b)
		} else {
			fmt.Fprintf(&name, "%x.%x.", b&0xf, b>>4)
		}
	}
	if addr.Is4() {
		return name.String() + "in-addr.arpa."
	}
	return name.String() + "ip6.arpa."
}
