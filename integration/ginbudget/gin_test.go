package ginbudget_test

import (
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/botbudget/botbudget/integration/ginbudget"
	"github.com/botbudget/botbudget/integration/internal/adaptertest"
	"github.com/botbudget/botbudget/middleware"
)

// writeErrors is gin's usual error handler: it answers after the others have returned.
func writeErrors(c *gin.Context) {
	c.Next()
	if err := c.Errors.Last(); err != nil && !c.Writer.Written() {
		c.String(http.StatusInternalServerError, err.Error())
	}
}

func TestMiddleware(t *testing.T) {
	gin.SetMode(gin.TestMode)
	adaptertest.Run(t, func(t *testing.T, m *middleware.Middleware, h adaptertest.Handler) adaptertest.Call {
		router := gin.New()
		router.Use(gin.RecoveryWithWriter(io.Discard), writeErrors)
		router.Use(ginbudget.Middleware(m))
		router.POST(adaptertest.Path, func(c *gin.Context) {
			switch err := h(c.Request.Context(), c.Request.Header); {
			case errors.Is(err, adaptertest.ErrInvalid):
				_ = c.AbortWithError(http.StatusBadRequest, err)
			case errors.Is(err, adaptertest.ErrNotFound):
				_ = c.AbortWithError(http.StatusNotFound, err)
			case err != nil:
				_ = c.Error(err)
			default:
				c.String(http.StatusOK, "done")
			}
		})
		return adaptertest.ServeHTTP(t, router)
	})
}

func TestBesideHandler(t *testing.T) {
	gin.SetMode(gin.TestMode)
	adaptertest.RunBesideHandler(t, func(m *middleware.Middleware, h http.Handler) http.Handler {
		router := gin.New()
		router.GET("/*path", ginbudget.Middleware(m), gin.WrapH(h))
		return router
	})
}
