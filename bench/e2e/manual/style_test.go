package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// A condition may declare the variables that it tests, as in `if err := f(); err != nil`. Any other statement in its
// header hides an effect. None of golangci-lint's linters tells the two apart.
func TestConditionsHideNoEffects(t *testing.T) {
	files := token.NewFileSet()
	checkHeader := func(node ast.Node) bool {
		var header ast.Stmt
		switch statement := node.(type) {
		case *ast.IfStmt:
			header = statement.Init
		case *ast.SwitchStmt:
			header = statement.Init
		case *ast.ForStmt:
			header = statement.Init
		}
		if assignment, assigns := header.(*ast.AssignStmt); header != nil && (!assigns || assignment.Tok != token.DEFINE) {
			t.Errorf("%s: give this effect a statement of its own", files.Position(header.Pos()))
		}
		return true
	}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".tools" || entry.Name() == "node_modules" || entry.Name() == ".git"):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go"):
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, checkHeader)
		}
		return err
	}))
}
