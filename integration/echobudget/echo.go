// Package echobudget holds the callers of echo routes to their budgets.
//
// Copy this file into your project, and put your panic recovery before it:
//
//	e.Use(echobudget.Middleware(m))
//
// A returned error counts with the status that it carries, as an echo.HTTPError does, and otherwise as
// a 500. The status that a custom HTTPErrorHandler gives it later is not seen.
package echobudget

import (
	"net/http"

	"github.com/labstack/echo/v5"

	"github.com/botbudget/botbudget/middleware"
)

// Middleware admits each request, and settles it when the handler ends.
func Middleware(m *middleware.Middleware) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			a, w := m.Admit(c.Request()), c.Response()
			if a.Refused() {
				a.Respond(w)
				return nil
			}
			answer := middleware.Answer{Status: http.StatusInternalServerError} // stands after a panic
			defer func() { a.Done(answer) }()

			c.SetRequest(a.Request())
			c.SetResponse(a.Watch(w))
			err := next(c)

			// Echo writes the error later, or not at all if the answer has begun.
			_, answer.Status = echo.ResolveResponseStatus(w, err)
			answer.Failed = err != nil && answer.Status < http.StatusBadRequest
			return err
		}
	}
}
