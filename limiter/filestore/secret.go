package filestore

import (
	"bytes"
	"context"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// secretPrefix begins a secret's key in metaBucket.
const secretPrefix = "secret:"

// Secret implements [limiter.SecretStore]. A new one is on disk before it is returned.
func (s *Store) Secret(_ context.Context, name string, fresh []byte) (kept []byte, err error) {
	s.saving.Lock()
	defer s.saving.Unlock()
	key := []byte(secretPrefix + name)
	err = view(s.file.db, func(tx *bolt.Tx) error {
		kept = bytes.Clone(tx.Bucket([]byte(metaBucket)).Get(key))
		return nil
	})
	if err == nil && kept == nil {
		kept = bytes.Clone(fresh)
		err = update(s.file.db, func(tx *bolt.Tx) error { return tx.Bucket([]byte(metaBucket)).Put(key, fresh) })
	}
	if err != nil {
		return nil, fmt.Errorf("the state file %s: %w", s.path, err)
	}
	return kept, nil
}
