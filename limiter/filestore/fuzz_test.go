package filestore

import (
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter/internal/saved"
)

// A record that is read can be written again unchanged, and is refused with any bit flipped.
func FuzzRecord(f *testing.F) {
	for _, r := range []saved.Record{
		{Owner: "account:ann", Payer: "account:ann", Name: "month", Class: saved.Vouched, Monthly: true, At: start().UnixMicro(), Spent: 40, Quota: 100},
		{Owner: "*by:a", Payer: "org:Acme", Name: "tries", Class: saved.Penalty, IsBlock: true, Carry: -1},
	} {
		value := encode(&r)
		f.Add(value[:len(value)-crc32.Size], uint16(9))
	}
	f.Fuzz(func(t *testing.T, fields []byte, bit uint16) {
		r, err := decode(binary.LittleEndian.AppendUint32(fields[:len(fields):len(fields)], crc32.ChecksumIEEE(fields)))
		if err != nil {
			require.Zero(t, r)
			return
		}
		value := encode(&r)
		again, err := decode(value)
		require.NoError(t, err)
		require.Equal(t, r, again)

		value[int(bit/8)%len(value)] ^= 1 << (bit % 8)
		_, err = decode(value)
		require.ErrorIs(t, err, errBadRecord)
	})
}
