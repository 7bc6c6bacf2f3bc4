package main

import (
	"context"

	"github.com/ticklane/ticklane/bench/peers/internal/report"
)

const rpcSection = "rpc"

func (r *runner) runRPC() { _, _ = context.Background, report.Never }
