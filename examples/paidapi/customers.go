package main

import (
	"context"
	"log"
	"net/http"
	"sync"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// customers stands in for a database. Its keys are for trying the example.
type customers struct {
	mu    sync.RWMutex
	byKey map[string]*middleware.Account
}

func newCustomers() *customers {
	c := &customers{byKey: map[string]*middleware.Account{
		"demo-ann": {ID: "ann", Tier: "pro", Org: "acme", BillingDay: 17},
		"demo-bob": {ID: "bob", Tier: "pro", Org: "acme", BillingDay: 17},
		"demo-cat": {ID: "cat", Tier: "free"},
		"demo-dan": {ID: "dan", Tier: "free"},
	}}
	c.lift("dan", 2000)
	return c
}

func (c *customers) account(r *http.Request) (middleware.Account, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if account := c.byKey[r.Header.Get("X-Api-Key")]; account != nil {
		return *account, nil
	}
	return middleware.Account{}, nil // anonymous
}

func (c *customers) lift(id string, monthly int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, account := range c.byKey {
		if account.ID == id {
			account.Quotas = identity.NewQuotas(map[string]int64{"month": monthly})
		}
	}
}

// warn stands in for an email.
func warn(_ context.Context, e middleware.Event) error {
	if e.Type == middleware.EventQuotaCrossed {
		log.Printf("%s has spent %d of %d", e.Quota.ID, e.Quota.Spent, e.Quota.Quota)
	}
	return nil
}
