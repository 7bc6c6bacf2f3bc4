package report

import (
	"fmt"
	"os"
	"strings"
)

// A Region is a generated part of a page. It stands between the lines
// "<!-- begin NAME -->" and "<!-- end NAME -->".
type Region struct {
	Name, Text string
}

// Rewrite replaces regions of the page at path, and leaves the rest as it is.
// If any is missing, it changes nothing.
func Rewrite(path string, regions ...Region) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page := string(content)
	for _, r := range regions {
		begin, end := "<!-- begin "+r.Name+" -->", "<!-- end "+r.Name+" -->"
		before, rest, _ := strings.Cut(page, begin)
		_, after, ok := strings.Cut(rest, end)
		if !ok {
			return fmt.Errorf("%s: no %q followed by %q", path, begin, end)
		}
		text := "\n\n" + strings.TrimSpace(r.Text) + "\n\n"
		if strings.Contains(page, "\r\n") {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		page = before + begin + text + end + after
	}
	return os.WriteFile(path, []byte(page), 0o644)
}
