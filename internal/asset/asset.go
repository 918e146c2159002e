// Package asset tells from a path's extension whether it names a file that a page
// or a player loads. Data formats such as JSON and XML are left out, since those
// are what APIs serve.
package asset

import (
	"path"
	"strings"
)

// A Kind is what a file is for.
type Kind int

// The kinds.
const (
	// None is any other path.
	None Kind = iota
	// Common is a style, script, image or font in a format that most pages use.
	// Fetching one is a sign of a browser.
	Common
	// Other is any other file that a page or a player loads.
	Other
	// Download is a document or an archive.
	Download
)

var kinds = byExtension(map[Kind]string{
	Common: `css js mjs png jpg jpeg gif webp avif svg ico woff woff2 ttf`,
	Other: `
		cjs map wasm webmanifest
		apng jfif pjpeg svgz cur bmp tif tiff heic heif jxl jp2
		ttc otf eot
		mp4 m4v mkv webm mov avi wmv flv f4v mpg mpeg ogv 3gp 3g2 m2ts mts
		m3u8 m3u mpd ts m4s cmfv cmfa vtt srt ass
		mp3 m4a m4b aac ogg oga opus flac wav weba wma aif aiff mka mid midi
		glb gltf usdz ktx2 hdr lottie riv pbf mvt`,
	Download: `
		pdf epub zip gz tgz bz2 xz zst 7z rar tar iso img dmg pkg exe msi deb rpm apk appimage jar whl bin
		pmtiles parquet safetensors gguf onnx`,
})

func byExtension(lists map[Kind]string) map[string]Kind {
	all := map[string]Kind{}
	for kind, list := range lists {
		for extension := range strings.FieldsSeq(list) {
			all["."+extension] = kind
		}
	}
	return all
}

// KindOf returns the kind of a path that has no query. It ignores case.
func KindOf(p string) Kind {
	extension := path.Ext(p)
	if extension == "" {
		return None
	}
	return kinds[strings.ToLower(extension)]
}
