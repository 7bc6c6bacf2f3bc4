package release

import (
	"bytes"
	"encoding/json"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/ticklane/ticklane"
	root   = "../.."
)

// A listedPackage is what "go list" says of a package.
type listedPackage struct {
	ImportPath, Name, Dir, Export string
	Imports, Deps, CgoFiles       []string
}

// local returns the path of a package below the module's root, if it is ours.
func local(importPath string) (path string, ours bool) {
	return strings.CutPrefix(importPath, module+"/")
}

func (p listedPackage) importable() bool {
	parts := strings.Split(p.ImportPath, "/")
	return p.Name != "main" && !slices.Contains(parts, "internal") && parts[0] != "vendor"
}

// run returns what a command prints, and ends the test if it fails.
func run(t *testing.T, dir string, env []string, name string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
	}
	return out
}

func goList(t *testing.T, env []string, args ...string) (packages []listedPackage) {
	t.Helper()
	args = append([]string{"list", "-json=ImportPath,Name,Dir,Export,Imports,Deps,CgoFiles"}, args...)
	for decoder := json.NewDecoder(bytes.NewReader(run(t, root, env, "go", args...))); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		// The test cache knows only what this process reads, so without this a
		// change to the package would not run the test again.
		if _, ours := local(p.ImportPath); ours {
			if _, err := os.ReadDir(p.Dir); err != nil {
				t.Fatal(err)
			}
		}
		packages = append(packages, p)
	}
	return packages
}

// newImporter returns the types of the given packages from the build cache,
// which is much faster than checking their source.
func newImporter(t *testing.T, paths []string) types.Importer {
	t.Helper()
	exports := map[string]string{}
	for _, p := range goList(t, nil, append([]string{"-export"}, paths...)...) {
		exports[p.ImportPath] = p.Export
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}
