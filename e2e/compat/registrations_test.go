package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// addRegistrations finds metrics, routes and the defaults of flags in the code.
// No command lists them, and a running agent shows many metrics only after a fault.
func (s surface) addRegistrations(t *testing.T, packages []goPackage) {
	t.Helper()
	for _, p := range packages {
		if p.DepOnly || strings.HasSuffix(p.ImportPath, "test") {
			continue
		}
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
			harness.Must(t, err)
			for node := range ast.Preorder(file) {
				switch node := node.(type) {
				case *ast.CallExpr:
					s.addCall(p.ImportPath, node)
				case *ast.KeyValueExpr: // as in prometheus.GaugeOpts{Name: "sluice_build_info"}
					if value := literal(node.Value); types.ExprString(node.Key) == "Name" && strings.HasPrefix(value, "sluice_") {
						s.add("metric %s", value)
					}
				}
			}
		}
	}
}

func (s surface) addCall(importPath string, call *ast.CallExpr) {
	selector, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || len(call.Args) < 2 {
		return
	}
	method, args := selector.Sel.Name, call.Args
	if types.ExprString(selector.X) == "flags" {
		if strings.HasSuffix(method, "Var") {
			args = args[1:]
		}
		if len(args) == 3 && !strings.HasSuffix(method, "Func") { // a name, a default and a usage
			s.add("flag --%s defaults to %s", literal(args[0]), types.ExprString(args[1]))
		}
		return
	}
	name := literal(args[0])
	if name == "" {
		return
	}
	switch method {
	case "Handle", "HandleFunc":
		s.add("%s serves %s", importPath, name)
	case "Counter", "Gauge", "GaugeFunc":
		s.add("metric %s is a %s", name, strings.TrimSuffix(method, "Func"))
	case "CounterVec", "GaugeVec":
		var labels []string
		for _, arg := range args[2:] {
			labels = append(labels, literal(arg))
		}
		slices.Sort(labels)
		s.add("metric %s is a %s by %s", name, strings.TrimSuffix(method, "Vec"), strings.Join(labels, ", "))
	}
}

// literal returns the value of a string literal, and "" for any other expression.
func literal(expression ast.Expr) string {
	value, _ := strconv.Unquote(types.ExprString(expression))
	return value
}
