package release

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	inlineCode = regexp.MustCompile("`[^`]*`")
	linkTarget = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	for _, p := range manual(t) {
		for _, line := range p.prose {
			for _, match := range linkTarget.FindAllStringSubmatch(inlineCode.ReplaceAllString(line.text, ""), -1) {
				if fault := linkFault(t, p, match[1]); fault != "" {
					t.Errorf("%s:%d: %s: %s", p.name, line.number, match[1], fault)
				}
			}
		}
	}
}

func linkFault(t *testing.T, from page, target string) string {
	link, err := url.Parse(target)
	if err != nil {
		return err.Error()
	}
	if link.IsAbs() {
		return ""
	}
	name := from.name
	if link.Path != "" {
		name = path.Join(path.Dir(from.name), link.Path)
	}
	if _, err := os.Stat(filepath.Join(root, name)); err != nil {
		return "no such file"
	}
	if link.Fragment != "" && path.Ext(name) == ".md" && !slices.Contains(anchors(readPage(t, name)), link.Fragment) {
		return "no such heading"
	}
	return ""
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(p page) (names []string) {
	for _, line := range p.prose {
		if title, ok := heading(line.text); ok {
			names = append(names, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title), ""), " ", "-"))
		}
	}
	return names
}
