package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth = 720
	margin     = 16
	barsLeft   = 136
	longestBar = 490
	barHeight  = 13
	lineHeight = 17
)

// chart draws a group of bars for each row, on the row's own scale.
func (rec *record) chart(s settings) string {
	var body strings.Builder
	y := margin
	label := func(x int, style, text string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y+barHeight-2, style, html.EscapeString(text))
	}
	label(margin, "", "Messages a second, or a gap in seconds. Medians; each group has its own scale.")
	y += lineHeight
	for _, r := range s.rows {
		longest := 0.0
		for _, c := range s.systems {
			longest = max(longest, rec.median(r, c, r.figure))
		}
		if longest == 0 || r.load.Rate > 0 {
			continue
		}
		title := r.title
		if r.fault != nil {
			title += " (shorter is better)"
		}
		y += lineHeight / 2
		label(margin, ` font-weight="bold"`, title)
		y += lineHeight
		for _, c := range s.systems {
			if figure := rec.median(r, c, r.figure); figure > 0 {
				width := max(int(longestBar*figure/longest), 1)
				label(margin, "", c.title)
				fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=%q/>\n",
					barsLeft, y, width, barHeight, c.color)
				label(barsLeft+width+margin/2, "", r.format(figure))
				y += lineHeight
			}
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d"
  role="img" font-family="sans-serif" font-size="12" fill="#222">
<title>busq beside NATS and RabbitMQ</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, chartWidth, y+margin, body.String())
}
