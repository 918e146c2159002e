// Package ginbudget holds the callers of gin routes to their budgets.
//
// Copy this file into your project, and put your panic recovery before it:
//
//	router.Use(ginbudget.Middleware(m))
//
// In a handler, pass c.Request.Context() to ReportCost, not c. An error that is left in c.Errors with
// no answer counts as a 500. If your error middleware gives it another status, register that after this.
package ginbudget

import (
	"bufio"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/botbudget/botbudget/middleware"
)

// Middleware admits each request, and settles it when the later handlers end.
func Middleware(m *middleware.Middleware) gin.HandlerFunc {
	return func(c *gin.Context) {
		a := m.Admit(c.Request)
		if a.Refused() {
			a.Respond(c.Writer)
			c.Abort()
			return
		}
		answer := middleware.Answer{Status: http.StatusInternalServerError} // stands after a panic
		defer func() { a.Done(answer) }()

		c.Request = a.Request()
		c.Writer = writer{c.Writer, a.Watch(c.Writer)}
		c.Next()

		answer.Status = c.Writer.Status()
		if len(c.Errors) > 0 && !c.Writer.Written() && answer.Status == http.StatusOK {
			answer.Status = http.StatusInternalServerError // an outer handler will write the error
		}
	}
}

// A writer sends gin's output through watched. Gin holds a status back until the body
// begins, and so does this.
type writer struct {
	gin.ResponseWriter
	watched http.ResponseWriter
}

func (w writer) WriteHeaderNow() {
	w.watched.WriteHeader(w.Status())
	w.ResponseWriter.WriteHeaderNow()
}

func (w writer) Write(p []byte) (int, error) {
	if w.Status() != http.StatusOK {
		w.WriteHeaderNow()
	}
	return w.watched.Write(p)
}

func (w writer) WriteString(s string) (int, error) { return w.Write([]byte(s)) }

func (w writer) Flush() {
	w.WriteHeaderNow()
	w.ResponseWriter.Flush()
}

func (w writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.watched).Hijack()
}

func (w writer) Unwrap() http.ResponseWriter { return w.watched }
