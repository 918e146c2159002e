package chart

import (
	"encoding/xml"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBarsStackToScale(t *testing.T) {
	got := string(Stacked{Labels: []string{"a", "b"}, Series: []Series{{"T0", []int64{1000, -5}}, {"partner", []int64{3000}}}}.HTML())
	assert.Contains(t, got, `<rect class="c-T0" x="5.000%" y="145.00" width="40.000%" height="45.00"/><rect class="c-0" x="5.000%" y="10.00" width="40.000%" height="135.00"/>`)
	assert.Contains(t, got, "<title>a\nT0: 1000\npartner: 3000</title>")
	assert.Contains(t, got, "<g><title>b</title></g>")
	assert.Contains(t, got, ">4k</text>")
}

func TestTextStaysText(t *testing.T) {
	const markup = `"><script>&`
	got := Stacked{markup, []string{markup}, []Series{{markup, []int64{math.MaxInt64}}}}.HTML()
	assert.NotContains(t, got, "<script")
	var figure struct {
		Caption string `xml:"figcaption"`
	}
	require.NoError(t, xml.Unmarshal([]byte(got), &figure))
	assert.Equal(t, markup, figure.Caption)
}

func TestNothingToDraw(t *testing.T) {
	assert.Contains(t, Stacked{}.HTML(), "no data")
	assert.Contains(t, Stacked{Labels: []string{"a"}, Series: []Series{{Name: "T2"}}}.HTML(), "no data")
}
