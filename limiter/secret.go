package limiter

import (
	"bytes"
	"context"
)

// SecretStore is a [Store] that also keeps secrets which the middleware makes, so that they
// outlast a restart and are the same on every replica.
type SecretStore interface {
	Store
	// Secret returns the secret that is kept under name. If there is none, it keeps and returns
	// fresh, as one atomic step. A secret never expires.
	Secret(ctx context.Context, name string, fresh []byte) ([]byte, error)
}

// Secret implements [SecretStore].
func (m *Memory) Secret(_ context.Context, name string, fresh []byte) ([]byte, error) {
	kept, _ := m.secrets.LoadOrStore(name, bytes.Clone(fresh))
	return bytes.Clone(kept.([]byte)), nil
}
