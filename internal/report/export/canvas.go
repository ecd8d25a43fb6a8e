package export

import (
	"image/color"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"
)

func newCanvas(kind string, width, height vg.Length) vg.CanvasWriterTo {
	switch kind {
	case ".png":
		return vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(300))}
	case ".pdf":
		return pdfCanvas{vgpdf.New(width, height)}
	}
	return vgsvg.New(width, height)
}

// pdfCanvas mends two faults of vgpdf.
type pdfCanvas struct{ *vgpdf.Canvas }

// FillString encodes text as the embedded font is, in Windows-1252. vgpdf would pass it UTF-8.
func (c pdfCanvas) FillString(face font.Face, at vg.Point, text string) {
	var encoded []byte
	for _, r := range text {
		b, _ := charmap.Windows1252.EncodeRune(r)
		encoded = append(encoded, b)
	}
	c.Canvas.FillString(face, at, string(encoded))
}

// SetColor keeps a translucent colour from turning grey. vgpdf would multiply it by its opacity twice.
func (c pdfCanvas) SetColor(colour color.Color) {
	if straight, ok := colour.(color.NRGBA); ok {
		colour = color.RGBA(straight)
	}
	c.Canvas.SetColor(colour)
}

// spell writes as escapes the characters that a kind of file has no glyph for, so that two names never look alike.
// An SVG's reader finds its own fonts.
func spell(text, kind string) string {
	face := font.DefaultCache.Lookup(sans(textSize), textSize).Face
	var b strings.Builder
	for _, r := range text {
		glyph, _ := face.GlyphIndex(nil, r)
		_, isWestern := charmap.Windows1252.EncodeRune(r)
		if strconv.IsGraphic(r) && (kind == ".svg" || kind == ".png" && glyph != 0 || isWestern) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
