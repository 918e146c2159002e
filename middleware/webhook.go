package middleware

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Webhook returns a Config.Notify that posts each event to a URL as JSON, signed as
// [Standard Webhooks] are. A secret that begins with "whsec_" is base64 after that, and any
// other is the key as it stands. Any answer but a 2xx is an error, and no redirect is
// followed. No error quotes the URL or the secret.
//
// [Standard Webhooks]: https://www.standardwebhooks.com
func Webhook(target, secret string) (func(context.Context, Event) error, error) {
	if !isWebURL(target) {
		return nil, errors.New("botbudget: a webhook needs an absolute URL, such as https://example.com/hooks/botbudget")
	}
	key := []byte(secret)
	if encoded, isEncoded := strings.CutPrefix(secret, "whsec_"); isEncoded {
		var err error
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, errors.New(`botbudget: a webhook's secret must be base64 after "whsec_"`)
		}
	}
	if len(key) == 0 {
		return nil, errors.New("botbudget: a webhook needs a secret")
	}
	return webhook{target, key}.post, nil
}

type webhook struct {
	url string
	key []byte
}

func (w webhook) post(ctx context.Context, e Event) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	sentAt := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, w.key)
	fmt.Fprintf(mac, "%s.%s.%s", e.ID, sentAt, body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "botbudget")
	req.Header.Set("Webhook-Id", e.ID)
	req.Header.Set("Webhook-Timestamp", sentAt)
	req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	req.Close = true // events are rare, and a policy may be replaced

	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	res, err := client.Do(req)
	if err != nil {
		return withoutURL(err)
	}
	defer res.Body.Close()
	if res.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d", res.StatusCode)
	}
	return nil
}

// withoutURL is for the log, since a webhook's URL may be a secret.
func withoutURL(err error) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	return fmt.Errorf("the webhook was not reached: %w", err)
}
