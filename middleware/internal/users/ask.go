package users

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bounded"
)

const (
	maxAnswer = 1 << 20
	maxQuotas = 64
	maxProbes = 256
)

// An answer is the application's.
type answer struct {
	accepted bool
	// The account has no id if the answer states none.
	account
}

// learn finds out who holds a credential.
func (l *lookup) learn(ctx context.Context, c *credential, now time.Time) (account, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTime)
	defer cancel()
	got, err := l.ask(ctx, c)
	if !got.accepted {
		return account{}, err
	}
	if careless, err := l.acceptsInvented(ctx, l.shapeOf(c), now); careless || err != nil {
		return account{}, err
	}
	if got.id == "" {
		got.id, err = l.nameByHash(ctx, c)
	}
	return got.account, err
}

// nameByHash goes by a part that is accepted alone, if there is one. Varying a part that the
// application ignores would otherwise give a new budget each time.
func (l *lookup) nameByHash(ctx context.Context, c *credential) (string, error) {
	if parts := c.parts(); len(parts) > 1 {
		for _, part := range parts {
			got, err := l.ask(ctx, &part)
			if err != nil {
				return "", err
			}
			if got.accepted {
				return part.name(), nil
			}
		}
	}
	return c.name(), nil
}

// A probe is how the URL last answered an invented credential.
type probe struct {
	accepted bool
	at       time.Time
}

// acceptsInvented asks once in a TTL for each shape.
func (l *lookup) acceptsInvented(ctx context.Context, s shape, now time.Time) (bool, error) {
	l.probing.Lock()
	defer l.probing.Unlock()
	last, known := l.probes[s]
	if known && now.Sub(last.at) < l.ttl {
		return last.accepted, nil
	}
	got, err := l.ask(ctx, new(l.invent(s)))
	choked := errors.Is(err, statusError(http.StatusBadRequest)) || errors.Is(err, statusError(http.StatusInternalServerError)) ||
		errors.Is(err, statusError(http.StatusUnprocessableEntity))
	if err != nil && !choked {
		return false, err
	}
	bounded.Put(l.probes, maxProbes, s, probe{got.accepted, now})
	if got.accepted {
		l.memory.log.Error("botbudget: the look-up's URL accepts an invented credential, so it makes nobody an account; "+
			"give one that answers 401 to a caller who is not signed in", "url", l.shownURL())
	}
	return got.accepted, nil
}

func (l *lookup) shownURL() string {
	shown, _, _ := strings.Cut(l.URL, "?")
	return shown
}

// A statusError is an answer that says neither who holds a credential, nor that nobody does.
type statusError int

func (s statusError) Error() string { return "the look-up's URL answered " + strconv.Itoa(int(s)) }

// ask sends the credential and nothing else of the caller's. A bare round trip follows no redirect.
func (l *lookup) ask(ctx context.Context, c *credential) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, l.URL, nil)
	if err != nil {
		return answer{}, errors.New("the look-up's URL cannot be asked")
	}
	req.Header = l.headerFor(c)
	res, err := l.memory.transport.RoundTrip(req)
	if err != nil {
		return answer{}, fmt.Errorf("the look-up's URL was not reached: %w", err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, maxAnswer))
	switch status := res.StatusCode; {
	case status/100 == 3, status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusNotFound:
		return answer{}, nil
	case status/100 != 2:
		return answer{}, statusError(status)
	case err != nil:
		return answer{}, fmt.Errorf("the look-up's answer was cut: %w", err)
	}
	return answer{accepted: true, account: l.Fields.read(membersOf(body))}, nil
}

func (l *lookup) headerFor(c *credential) http.Header {
	h := http.Header{"Accept": {"application/json"}, "User-Agent": {"botbudget"}}
	var cookies []string
	for i, value := range c {
		switch {
		case value == "":
		case i < len(l.headers):
			h.Set(l.headers[i], value)
		default:
			cookies = append(cookies, value)
		}
	}
	if cookies != nil {
		h.Set("Cookie", strings.Join(cookies, "; "))
	}
	return h
}

// read leaves out whatever is missing, or of the wrong kind.
func (f *Fields) read(m members) account {
	a := account{
		id: m.text(cmp.Or(f.ID, "id")), org: m.text(cmp.Or(f.Org, "org")),
		tier: identity.Tier(m.text(cmp.Or(f.Tier, "tier"))),
	}
	if day, _ := strconv.Atoi(m.text(cmp.Or(f.BillingDay, "billing_day"))); day >= 1 && day <= 31 {
		a.billingDay = day
	}
	var quotas map[string]int64
	_ = json.Unmarshal(m.at(cmp.Or(f.Quotas, "quotas")), &quotas) // it keeps the members that fit
	if len(quotas) <= maxQuotas {
		a.quotas = identity.NewQuotas(quotas)
	}
	return a
}
