package when

import "strings"

// A landmark is letters that every text which a glob matches holds, in some case.
// Searching for them is much quicker than matching a long text, such as a User-Agent,
// to a glob that starts with a star. The zero landmark is in every text.
type landmark struct {
	letters string
	// rarest is the index of the letter to search for.
	rarest int
}

// byFrequency leaves out i, k and s, which letters beyond ASCII fold into.
const byFrequency = "etaonrlcmhdupgfwbyvxzjq"

func landmarkOf(folded string) (l landmark) {
	endsRun := func(r rune) bool { return !strings.ContainsRune(byFrequency, r) }
	for run := range strings.FieldsFuncSeq(folded, endsRun) {
		if len(run) > len(l.letters) {
			l.letters = run
		}
	}
	for i := range len(l.letters) {
		if strings.IndexByte(byFrequency, l.letters[i]) > strings.IndexByte(byFrequency, l.letters[l.rarest]) {
			l.rarest = i
		}
	}
	return l
}

func (l *landmark) in(text string) bool {
	if l.letters == "" {
		return true
	}
	for _, c := range [...]byte{l.letters[l.rarest], l.letters[l.rarest] &^ ('a' - 'A')} {
		for start := 0; start+len(l.letters) <= len(text); start++ {
			skip := strings.IndexByte(text[start+l.rarest:], c)
			start += skip
			if skip < 0 || start+len(l.letters) > len(text) {
				break
			}
			if strings.EqualFold(text[start:start+len(l.letters)], l.letters) {
				return true
			}
		}
	}
	return false
}

// mayBeIn reports whether any of the globs could match the text or a part of it.
func (gs globs) mayBeIn(text string) bool {
	for _, g := range gs {
		if g.landmark.in(text) {
			return true
		}
	}
	return false
}
