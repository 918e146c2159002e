package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
)

// newSite serves three sections of the given length, each with its own yield.
func newSite(pages int, challenge bool) http.Handler {
	mux := http.NewServeMux()
	for section, yield := range map[string]int{"catalog": 5, "search": 2, "archive": 0} {
		mux.HandleFunc("GET /"+section+"/{n}", func(w http.ResponseWriter, r *http.Request) {
			if challenge {
				w.Header().Set("Cf-Mitigated", "challenge")
				w.WriteHeader(http.StatusForbidden)
				return
			}
			n, err := strconv.Atoi(r.PathValue("n"))
			if err != nil || n < 1 || n > pages {
				http.NotFound(w, r)
				return
			}
			p := page{Links: []string{fmt.Sprintf("/%s/%d", section, min(n+1, pages))}}
			for i := range yield {
				p.Items = append(p.Items, fmt.Sprintf("%s-%d-%d", section, n, i))
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(p)
		})
	}
	return mux
}
