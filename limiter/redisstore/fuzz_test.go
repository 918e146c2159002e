package redisstore

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
)

// framed returns an entry as payers.lua stores it.
func framed(l listing) []byte {
	entry := l.pack()
	return append(binary.LittleEndian.AppendUint32(appendNumbers(nil, 1), uint32(len(entry))), entry...)
}

// Any payer is read back as it was listed, after whatever else can be read, and never in part.
func FuzzPayers(f *testing.F) {
	f.Add([]byte{}, "account:ann", "month")
	f.Add(framed(listing{payer: "org:Acme", name: "guard:team/team", quota: 5}), "", "\x00")
	f.Fuzz(func(t *testing.T, stored []byte, payer, name string) {
		earlier, ok := unpackListings(stored)
		if !ok {
			require.Empty(t, earlier)
			return
		}
		l := listing{owner: hashOwner(payer), payer: payer, name: name, quota: limiter.MaxQuota, period: limiter.Monthly}
		value := slices.Concat(stored, framed(l))
		all, ok := unpackListings(value)
		require.True(t, ok)
		require.Equal(t, append(earlier, l), all)

		_, ok = unpackListings(value[:len(value)-1])
		require.False(t, ok)
	})
}
