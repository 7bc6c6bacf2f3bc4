package release

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite "+apiFile)

const apiFile = "testdata/api.txt"

func TestExportedAPI(t *testing.T) {
	var paths, got []string
	for _, p := range goList(t, nil, "./...") {
		if path, _ := local(p.ImportPath); p.importable() && !isProgram(path) {
			paths = append(paths, p.ImportPath)
		}
	}
	imports := newImporter(t, paths)
	for _, path := range paths {
		pkg, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, listAPI(t, pkg)...)
	}
	if *update {
		if err := os.WriteFile(apiFile, []byte(strings.Join(got, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	want := strings.Split(strings.TrimSpace(readFile(t, apiFile)), "\n")
	for _, line := range want {
		if !slices.Contains(got, line) {
			t.Errorf("changed or removed, which breaks users: %s", line)
		}
	}
	for _, line := range got {
		if !slices.Contains(want, line) {
			t.Errorf("new, so record it with -update: %s", line)
		}
	}
}

// A listing has one line for each thing that a user's code can depend on.
type listing struct {
	t     *testing.T
	pkg   *types.Package
	lines []string
}

func listAPI(t *testing.T, pkg *types.Package) []string {
	l := listing{t: t, pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.format(object.Type()), object.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.format(object.Type()))
		case *types.Func:
			l.add("func %s%s%s", name, l.typeParams(object.Signature().TypeParams()), l.signature(object))
		case *types.TypeName:
			l.addType(object)
		}
	}
	return l.lines
}

func (l *listing) add(format string, args ...any) {
	path, _ := local(l.pkg.Path())
	l.lines = append(l.lines, path+": "+fmt.Sprintf(format, args...))
}

func (l *listing) addType(object *types.TypeName) {
	if alias, ok := object.Type().(*types.Alias); ok {
		l.add("type %s%s = %s", object.Name(), l.typeParams(alias.TypeParams()), l.format(alias.Rhs()))
		return
	}
	named := object.Type().(*types.Named)
	declared := object.Name() + l.typeParams(named.TypeParams())
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		l.add("type %s struct", declared)
		l.addFields(object.Name(), underlying)
	case *types.Interface:
		// One line has them all, since a new method breaks those who implement it.
		var methods []string
		for method := range underlying.Methods() {
			if method.Exported() {
				methods = append(methods, method.Name()+l.signature(method))
			} else {
				methods = append(methods, "unexported")
			}
		}
		if underlying.IsMethodSet() {
			l.add("type %s interface{%s}", declared, strings.Join(slices.Compact(methods), "; "))
			return
		}
		l.add("type %s %s", declared, l.format(underlying))
	default:
		l.add("type %s %s", declared, l.format(underlying))
	}
	l.addMethods(named)
}

func (l *listing) addFields(owner string, s *types.Struct) {
	for field := range s.Fields() {
		inner, isStruct := field.Type().Underlying().(*types.Struct)
		switch {
		case field.Exported() && field.Embedded():
			l.add("field %s.%s embeds %s", owner, field.Name(), l.format(field.Type()))
		case field.Exported():
			l.add("field %s.%s %s", owner, field.Name(), l.format(field.Type()))
		case field.Embedded() && isStruct: // its exported fields show through
			l.addFields(owner, inner)
		}
	}
}

// addMethods includes those that come from embedded fields.
func (l *listing) addMethods(named *types.Named) {
	ofValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if method := selection.Obj().(*types.Func); method.Exported() {
			receiver := named.Obj().Name()
			if ofValue.Lookup(l.pkg, method.Name()) == nil {
				receiver = "*" + receiver
			}
			l.add("method (%s) %s%s", receiver, method.Name(), l.signature(method))
		}
	}
}

func (l *listing) typeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var params []string
	for param := range list.TypeParams() {
		params = append(params, l.format(param)+" "+l.format(param.Constraint()))
	}
	return "[" + strings.Join(params, ", ") + "]"
}

func (l *listing) signature(f *types.Func) string {
	return strings.TrimPrefix(l.format(f.Type()), "func")
}

func (l *listing) format(t types.Type) string {
	return types.TypeString(withoutNames(t), func(other *types.Package) string {
		if other == l.pkg {
			return ""
		}
		if strings.Contains(other.Path(), "/internal/") {
			l.t.Errorf("%s exposes %v, which users cannot name", l.pkg.Path(), t)
		}
		return other.Name()
	})
}

// withoutNames drops the names of a function's parameters, which may change.
func withoutNames(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(v.Pos(), v.Pkg(), "", withoutNames(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(signature.Params()), strip(signature.Results()), signature.Variadic())
}
