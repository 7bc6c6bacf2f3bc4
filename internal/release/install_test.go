package release

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var install = flag.Bool("install", false, "follow the README's steps in a new module, which fetches the last commit")

func TestInstall(t *testing.T) {
	if !*install {
		t.Skip("needs -install, since it takes a git checkout and a module proxy")
	}
	checkout, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	readme, dir := readPage(t, "README.md"), t.TempDir()
	writeFile(t, filepath.Join(dir, "main.go"), readme.block(t, "Install", "go"))
	writeFile(t, filepath.Join(dir, "lobbypb", "lobby.proto"), readPage(t, "docs/rpc.md").block(t, "Describe a service", "proto"))

	// One shell runs it all, as a user's does, so the exported variables last.
	script := "go mod init example.com/game\n" + readme.block(t, "Install", "sh") + inlineCommands(readme, "Install") +
		"go vet ./...\n" +
		"go list -m -f '{{.Version}}' " + module + "\n"
	out := strings.TrimSpace(string(run(t, dir, []string{"CHECKOUT=" + checkout, "GOWORK=off"}, "sh", "-ec", script)))

	greeting, version, _ := strings.Cut(out, "\n")
	if greeting != "welcome, player" {
		t.Errorf("the README's program printed %q", greeting)
	}
	// An untagged commit's version ends with the start of its hash.
	names := strings.Fields(string(run(t, root, nil, "sh", "-ec", "git rev-parse --short=12 HEAD; git tag --points-at HEAD")))
	if !slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(version, name) }) {
		t.Errorf("it fetched version %q, but the checkout is at %q", version, names)
	}
	for name, want := range map[string]string{"lobby.pb.go": "type LoginRequest struct", "lobby.ticklane.go": "func NewLobbyClient("} {
		if !strings.Contains(readFile(t, filepath.Join(dir, "lobbypb", name)), want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
}

// inlineCommands returns the go commands in a section's prose, one on each line.
func inlineCommands(p page, section string) string {
	var commands strings.Builder
	for _, line := range p.prose {
		for _, code := range inlineCode.FindAllString(line.text, -1) {
			if line.section == section && strings.HasPrefix(code, "`go ") {
				commands.WriteString(strings.Trim(code, "`") + "\n")
			}
		}
	}
	return commands.String()
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
