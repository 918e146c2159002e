package filestore

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/botbudget/botbudget/limiter/internal/saved"
)

// A key begins with its owner's hash, so that an owner's records share a page.
type key [24]byte

func keyOf(r *saved.Record) key {
	owner, name := sha256.Sum256([]byte(r.Owner)), sha256.Sum256([]byte(r.Name))
	var k key
	copy(k[:16], owner[:])
	copy(k[16:23], name[:])
	switch {
	case r.IsBlock:
		k[23] = 1
	case r.Class == saved.Operators:
		k[23] = 2
	}
	return k
}

const (
	isBlock = 1 << iota
	isMonthly
	ownerPays
)

func numbersOf(r *saved.Record) [8]*int64 {
	return [...]*int64{&r.At, &r.Spent, &r.Carry, &r.Ends, &r.Quota, &r.Previous.From, &r.Previous.Until, &r.Previous.Spent}
}

func encode(r *saved.Record) []byte {
	var flags byte
	payer := r.Payer
	if r.IsBlock {
		flags |= isBlock
	}
	if r.Monthly {
		flags |= isMonthly
	}
	if payer != "" && payer == r.Owner {
		flags, payer = flags|ownerPays, ""
	}
	value := append(make([]byte, 0, 64+len(r.Owner)+len(r.Name)+len(payer)), byte(r.Class), flags)
	for _, n := range numbersOf(r) {
		value = binary.AppendVarint(value, *n)
	}
	for _, text := range [...]string{r.Owner, r.Name, payer} {
		value = append(binary.AppendVarint(value, int64(len(text))), text...)
	}
	return binary.LittleEndian.AppendUint32(value, crc32.ChecksumIEEE(value))
}

var errBadRecord = errors.New("a record is not as it was written")

func decode(value []byte) (saved.Record, error) {
	end := len(value) - crc32.Size
	if end < 2 || crc32.ChecksumIEEE(value[:end]) != binary.LittleEndian.Uint32(value[end:]) {
		return saved.Record{}, errBadRecord
	}
	flags, rest := value[1], value[2:end]
	r := saved.Record{Class: saved.Class(value[0]), IsBlock: flags&isBlock != 0, Monthly: flags&isMonthly != 0}
	for _, n := range numbersOf(&r) {
		number, size := binary.Varint(rest)
		if size <= 0 {
			return saved.Record{}, errBadRecord
		}
		*n, rest = number, rest[size:]
	}
	for _, text := range [...]*string{&r.Owner, &r.Name, &r.Payer} {
		length, size := binary.Varint(rest)
		if size <= 0 || length < 0 || length > int64(len(rest)-size) {
			return saved.Record{}, errBadRecord
		}
		*text, rest = string(rest[size:][:length]), rest[size:][length:]
	}
	if flags&ownerPays != 0 {
		r.Payer = r.Owner
	}
	return r, nil
}
