package echobudget_test

import (
	"errors"
	"log/slog"
	"net/http"
	"testing"

	"github.com/labstack/echo/v5"
	echomiddleware "github.com/labstack/echo/v5/middleware"
	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/integration/echobudget"
	"github.com/botbudget/botbudget/integration/internal/adaptertest"
	"github.com/botbudget/botbudget/middleware"
)

func serve(t *testing.T, m *middleware.Middleware, h echo.HandlerFunc) adaptertest.Call {
	e := echo.New()
	e.Logger = slog.New(slog.DiscardHandler)
	e.Use(echomiddleware.Recover())
	e.Use(echobudget.Middleware(m))
	e.POST(adaptertest.Path, h)
	return adaptertest.ServeHTTP(t, e)
}

func TestMiddleware(t *testing.T) {
	adaptertest.Run(t, func(t *testing.T, m *middleware.Middleware, h adaptertest.Handler) adaptertest.Call {
		return serve(t, m, func(c *echo.Context) error {
			switch err := h(c.Request().Context(), c.Request().Header); {
			case errors.Is(err, adaptertest.ErrInvalid):
				return echo.NewHTTPError(http.StatusBadRequest, err.Error())
			case errors.Is(err, adaptertest.ErrNotFound):
				return echo.ErrNotFound
			case err != nil:
				return err
			}
			return c.String(http.StatusOK, "done")
		})
	})
}

func TestErrorAfterTheAnswerBegan(t *testing.T) {
	b := adaptertest.NewBudget(t, 10)
	serve(t, b.Middleware, func(c *echo.Context) error {
		return errors.Join(c.String(http.StatusOK, "the first half"), errors.New("broken"))
	})("a", http.Header{})
	d := b.Decision()
	assert.Equal(t, http.StatusOK, d.Status)
	assert.True(t, d.Failed)
}

func TestBesideHandler(t *testing.T) {
	adaptertest.RunBesideHandler(t, func(m *middleware.Middleware, h http.Handler) http.Handler {
		e := echo.New()
		e.GET("/*", echo.WrapHandler(h), echobudget.Middleware(m))
		return e
	})
}
