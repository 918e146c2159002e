package configfile

import (
	"context"
	"strings"

	"github.com/botbudget/botbudget/middleware"
)

type webhookSettings struct{ url, secret string }

func webhookKeys(w *webhookSettings) []field {
	return []field{
		key("URL", &w.url, text),
		key("Secret", &w.secret, secret),
	}
}

// webhook reads a Config.Notify.
func webhook(v value) (func(context.Context, middleware.Event) error, bool) {
	settings, ok := object(webhookKeys)(v)
	if !ok {
		return nil, false
	}
	notify, err := middleware.Webhook(settings.url, settings.secret)
	if err != nil {
		return nil, v.fail(strings.TrimPrefix(err.Error(), "botbudget: "))
	}
	return notify, true
}
