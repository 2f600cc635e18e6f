// Command rdmascope diagnoses and tests Linux RDMA.
package main

import (
	"os"

	"rdmascope/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
