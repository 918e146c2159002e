package main

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// Buckets start full, so up to twice a quota can go out in a first window.
const (
	mailPerHour   = 30 // for the whole service
	mailboxPerDay = 3
	mailboxPause  = 10 * time.Minute
	sendTimeout   = 30 * time.Second
)

// A mailer sends one message. An error means that nothing was sent.
type mailer interface {
	Send(ctx context.Context, to, body string) error
}

type letter struct {
	to      string // as typed
	mailbox string // canonical
	trapped bool
}

// An outbox holds mail to its caps. It uses a Store directly, because a route's
// shared limit would show what each request cost in the RateLimit field.
type outbox struct {
	origin   string
	mailer   mailer
	accounts *accounts
	store    limiter.Store
	sending  sync.WaitGroup
}

// post reserves one mail of the service's cap, or says how long to wait. The
// rest happens in the background, where the caller can neither see nor time it,
// and the reservation is returned unless mail went out. Each goroutine holds a
// reservation, so the cap bounds them too.
func (o *outbox) post(ctx context.Context, l letter) (wait time.Duration, err error) {
	service := limiter.Bucket{Owner: "service", Name: "mail", Quota: mailPerHour, Window: time.Hour, Cost: 1}
	res, err := o.take(ctx, service)
	if err != nil {
		return 0, err
	}
	if !res.Allowed {
		return res.Buckets[0].Wait, nil
	}
	ctx = context.WithoutCancel(ctx)
	o.sending.Go(func() {
		if l.trapped || !o.deliver(ctx, l) {
			o.refund(ctx, service)
		}
	})
	return 0, nil
}

// deliver sends l if its mailbox may have more mail, and reports whether it did.
func (o *outbox) deliver(ctx context.Context, l letter) bool {
	mailbox := []limiter.Bucket{
		{Owner: l.mailbox, Name: "pause", Quota: 1, Window: mailboxPause, Cost: 1},
		{Owner: l.mailbox, Name: "day", Quota: mailboxPerDay, Window: 24 * time.Hour, Cost: 1},
	}
	res, err := o.take(ctx, mailbox...)
	if err != nil {
		log.Printf("charging a mailbox: %v", err)
		return false
	}
	if !res.Allowed {
		return false
	}
	if err := o.send(ctx, l); err != nil {
		log.Printf("sending mail: %v", err)
		o.refund(ctx, mailbox...)
		return false
	}
	return true
}

func (o *outbox) send(ctx context.Context, l letter) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	token, err := o.accounts.invite(l.mailbox)
	if errors.Is(err, errRegistered) {
		// This costs what a link costs, so watching the cap does not show who is registered.
		return o.mailer.Send(ctx, l.to, "This mailbox already has a key, so we made no new one.")
	}
	if err != nil {
		return err
	}
	return o.mailer.Send(ctx, l.to, "To get your key, open "+o.origin+"/verify?token="+token)
}

func (o *outbox) take(ctx context.Context, buckets ...limiter.Bucket) (limiter.Result, error) {
	return o.store.Take(ctx, limiter.Request{Now: time.Now(), Buckets: buckets})
}

func (o *outbox) refund(ctx context.Context, buckets ...limiter.Bucket) {
	for i := range buckets {
		buckets[i].Cost = -buckets[i].Cost
	}
	if _, err := o.store.Take(ctx, limiter.Request{Now: time.Now(), Buckets: buckets, Adjust: true}); err != nil {
		log.Printf("refunding mail: %v", err)
	}
}
