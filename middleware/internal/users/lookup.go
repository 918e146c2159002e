package users

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bounded"
	"github.com/botbudget/botbudget/internal/fresh"
	"github.com/botbudget/botbudget/internal/pace"
)

const (
	defaultTTL = 5 * time.Minute
	// nobodyFor is how long a credential that nobody holds is taken to stay so, at most. Some
	// applications sign a user in under the cookie that it had before.
	nobodyFor = 10 * time.Second
	// pauseAfterFailure is the least time before a credential is tried again.
	pauseAfterFailure = 5 * time.Second
	// maxInFlight bounds the look-ups of new credentials, and apart from them those of known ones.
	maxInFlight = 128
)

var (
	errPaced = errors.New("a credential was not looked up: too many are new")
	errSlow  = errors.New("the look-up's URL has not answered yet")
)

// A lookup asks one URL of the application who holds a credential.
type lookup struct {
	Lookup
	headers []string // canonical
	ttl     time.Duration
	memory  *Memory

	// news paces all new credentials of an address. misses and allMisses pace those that
	// turn out to be nobody's, so that real users use up neither.
	news, misses *pace.Clients
	allMisses    *rate.Limiter

	warnings rate.Sometimes

	probing sync.Mutex
	probes  map[shape]probe

	mu sync.Mutex
	// held and unheld are apart, so that invented credentials push out no user.
	held, unheld       map[digest]result
	newOnes, knownOnes map[digest]chan struct{} // in flight, each closed at its end
}

// A result is what was last learned of a credential.
type result struct {
	account
	// at is when the application said so. failure is that of a later try, at failedAt.
	at, failedAt time.Time
	failure      error
}

func newLookup(cfg Lookup, m *Memory) *lookup {
	cfg.Cookies = slices.Clone(cfg.Cookies)
	l := &lookup{
		Lookup: cfg, ttl: cmp.Or(cfg.TTL, defaultTTL), memory: m,
		news:      &pace.Clients{Every: 20 * time.Millisecond, Burst: 1000, IPv6Bits: 64},
		misses:    &pace.Clients{Every: 200 * time.Millisecond, Burst: 100, IPv6Bits: 64},
		allMisses: rate.NewLimiter(50, 500),
		warnings:  rate.Sometimes{Interval: 10 * time.Second},
		probes:    map[shape]probe{},
		held:      map[digest]result{}, unheld: map[digest]result{},
		newOnes: map[digest]chan struct{}{}, knownOnes: map[digest]chan struct{}{},
	}
	for _, name := range cfg.Headers {
		l.headers = append(l.headers, http.CanonicalHeaderKey(name))
	}
	return l
}

// holderOf returns nobody, and no error, for a request with no credential or a bad one.
func (l *lookup) holderOf(ctx context.Context, req *identity.Request) (account, error) {
	c, ok := l.credentialIn(req.HTTP)
	if !ok {
		return account{}, nil
	}
	key := c.digest()
	last, asking := l.recall(key, &c, req)
	if asking != nil && await(ctx, asking) {
		l.mu.Lock()
		last = l.resultOf(key, req.Now)
		l.mu.Unlock()
	}
	if last.id != "" {
		return last.account, nil
	}
	return account{}, last.failure
}

// resultOf needs the lock.
func (l *lookup) resultOf(key digest, now time.Time) result {
	if r, found := l.held[key]; found && now.Sub(r.at) < l.ttl+fresh.Stale {
		return r
	}
	return l.unheld[key]
}

// recall returns what is known, and begins a look-up if one is due. It returns a channel if
// the request is to wait for one, and the result is then for a wait that is in vain.
func (l *lookup) recall(key digest, c *credential, req *identity.Request) (last result, asking <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last = l.resultOf(key, req.Now)
	age := req.Now.Sub(last.at)
	switch isUser := last.id != ""; {
	case last.failure != nil && req.Now.Sub(last.failedAt) < pauseAfterFailure:
		return last, nil
	case isUser && age < l.ttl/2, !isUser && age < min(l.ttl, nobodyFor):
		return last, nil
	case isUser:
		asking = l.join(l.knownOnes, key, c, req)
		// Once the application has failed, nobody who is known waits for it.
		if age < l.ttl || last.failure != nil {
			return last, nil
		}
		return last, asking
	}
	if l.newOnes[key] != nil || l.admitsNew(req.Addr, req.Now) {
		asking = l.join(l.newOnes, key, c, req)
	}
	if asking == nil {
		return result{failure: errPaced}, nil
	}
	return result{failure: errSlow}, asking
}

// admitsNew takes the credential for a miss until it is shown to be none, or an address could
// have any number in flight.
func (l *lookup) admitsNew(addr netip.Addr, now time.Time) bool {
	hasRoom := len(l.newOnes) < maxInFlight && l.allMisses.TokensAt(now) >= 1
	return hasRoom && !l.misses.Spent(addr, now) && l.news.Take(addr, now) && l.misses.Take(addr, now)
}

// join returns the look-up of a credential, which it begins if there is room. It needs the lock.
func (l *lookup) join(inFlight map[digest]chan struct{}, key digest, c *credential, req *identity.Request) <-chan struct{} {
	if done := inFlight[key]; done != nil {
		return done
	}
	if len(inFlight) == maxInFlight {
		return nil
	}
	done, sent, addr, now := make(chan struct{}), *c, req.Addr, req.Now
	started := l.memory.start(func(ctx context.Context) {
		holder, err := l.learn(ctx, &sent, now)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.record(key, result{account: holder, at: now, failedAt: now, failure: err}, addr)
		delete(inFlight, key)
		close(done)
	})
	if !started {
		return nil
	}
	inFlight[key] = done
	return done
}

// record needs the lock.
func (l *lookup) record(key digest, r result, addr netip.Addr) {
	switch was := l.resultOf(key, r.at); {
	case r.failure != nil && was.id != "":
		was.failure, was.failedAt = r.failure, r.failedAt
		l.held[key] = was
		l.warnings.Do(func() {
			l.memory.log.Warn("botbudget: the look-up failed; users who are known stay so", "error", r.failure)
		})
	case r.failure == nil && r.id != "":
		if was.id == "" {
			l.misses.Return(addr, r.at)
		}
		delete(l.unheld, key)
		bounded.Put(l.held, maxRemembered, key, r)
		l.memory.note(r.account)
	default:
		l.allMisses.ReserveN(r.at, 1)
		if r.failure != nil {
			r = result{failure: r.failure, failedAt: r.failedAt}
		}
		delete(l.held, key)
		bounded.Put(l.unheld, maxRemembered, key, r)
	}
}
