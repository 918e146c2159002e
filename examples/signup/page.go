package main

import (
	"html/template"
	"log"
	"net/http"
)

// A page shows whichever of its parts are set.
type page struct {
	Text, Email, Token, Key string
	Form                    bool
}

var pageTemplate = template.Must(template.New("page").Parse(`<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Get an API key</title>
<h1>Get an API key</h1>
{{with .Text}}<p>{{.}}</p>{{end}}
{{with .Key}}<p><code>{{.}}</code></p>{{end}}
{{if .Form}}<form method="post" action="/signup">
  <label>Email <input name="email" type="email" value="{{.Email}}" maxlength="254" autocomplete="email" required></label>
  <label hidden>Leave this empty <input name="website" tabindex="-1" autocomplete="off"></label>
  <button>Mail me a link</button>
</form>{{end}}
{{with .Token}}<form method="post" action="/verify">
  <input type="hidden" name="token" value="{{.}}">
  <button>Confirm my address and show my key</button>
</form>{{end}}
</html>
`))

func render(w http.ResponseWriter, status int, p page) {
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", "default-src 'none'; form-action 'self'; frame-ancestors 'none'")
	// Pages and their URLs hold tokens and keys.
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "strict-origin")
	w.WriteHeader(status)
	if err := pageTemplate.Execute(w, p); err != nil {
		log.Printf("writing a page: %v", err)
	}
}
