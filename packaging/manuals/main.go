// Command manuals writes rdmascope's man pages: manuals DIR VERSION DATE.
package main

import (
	"log"
	"os"
	"path/filepath"

	"rdmascope/internal/cli"
	"rdmascope/internal/manual"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: manuals DIR VERSION DATE")
	}
	dir, version, date := os.Args[1], os.Args[2], os.Args[3]
	for _, cmd := range manual.Commands(cli.Root()) {
		if err := os.WriteFile(filepath.Join(dir, manual.PageName(cmd)+".1"), []byte(manual.ManPage(cmd, version, date)), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
