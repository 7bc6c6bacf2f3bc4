package main

import (
	"context"
	"time"

	"github.com/ticklane/ticklane/bench/peers/internal/report"
	"github.com/ticklane/ticklane/bench/peers/rpcbench"
)

// rpcSection keeps no samples: its table on the page is its record.
const rpcSection = "rpc"

func (r *runner) runRPC() {
	r.section = rpcSection
	r.started++
	r.do(job{workload: rpcSection, contender: channel, measure: func(ctx context.Context) (metrics, error) {
		rows, err := rpcbench.Compare(ctx, r.timing(0, 15*time.Second).Measure, func(step string) { r.progress("%s", step) })
		if err != nil {
			return nil, err
		}
		table := report.Table{{"Workload", "grpc-go", "Ticklane", "Target", "Result"}}
		for _, row := range rows {
			table.Add(row.Name+", "+row.Unit, report.Number(row.GRPC, 0), report.Number(row.Ticklane, 0), row.Target, report.Verdict(row.Met))
		}
		return nil, r.publish(report.Region{Name: rpcSection, Text: table.String()})
	}})
}
