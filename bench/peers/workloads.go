package main

import (
	"slices"

	"github.com/ticklane/ticklane/bench/peers/internal/contender"
	"github.com/ticklane/ticklane/bench/peers/internal/report"
	"github.com/ticklane/ticklane/bench/peers/internal/workload"
	"github.com/ticklane/ticklane/fec"
	"github.com/ticklane/ticklane/transport"
)

// variations each differ from gameTicks in one way.
var variations = []struct {
	name  string
	ticks workload.Ticks
}{
	{"128 Hz", workload.Ticks{Connections: 6, Hz: 128, Sizes: []int{100}}},
	{"20 Hz", workload.Ticks{Connections: 6, Hz: 20, Sizes: []int{100}}},
	{"20 bytes", workload.Ticks{Connections: 6, Hz: 60, Sizes: []int{20}}},
	{"400 bytes", workload.Ticks{Connections: 6, Hz: 60, Sizes: []int{400}}},
	{"mixed sizes", workload.Ticks{Connections: 6, Hz: 60, Sizes: []int{20, 20, 50, 50, 100, 100, 200, 400, 800}}},
	{"one direction", workload.Ticks{Connections: 6, Hz: 60, Sizes: []int{100}, DownOnly: true}},
	{"header and body", workload.Ticks{Connections: 6, Hz: 60, Sizes: []int{100}, Header: 4}},
}

const (
	variationLink = "loss10"

	snapshotsName = "snapshots"
	snapshotSize  = 3000
	// The target: this percentage within a tick of the path's delay, for at most
	// this multiple of the snapshots' bytes.
	snapshotsOnTime, snapshotsCost = 99, 1.75
)

func measureWorkloads(r *runner) {
	snapshots := workload.Ticks{Connections: 6, Hz: 30, Sizes: []int{snapshotSize}, DownOnly: true, Unreliable: true}
	var jobs []job
	for seed := range r.repeats(1) {
		for _, v := range variations {
			contenders := append(tickPeers(), stream)
			if v.ticks.Header == 0 { // on a channel, two writes would be two messages
				contenders = append(contenders, channel, lowBandwidth)
			}
			for _, c := range contenders {
				jobs = append(jobs, r.ticksJob(v.name, v.ticks, c, variationLink, seed+1))
			}
		}
		for _, c := range snapshotContenders() {
			jobs = append(jobs, r.ticksJob(snapshotsName, snapshots, c, variationLink, seed+1))
		}
	}
	// Chance moves one seed's share by as much as the target leaves.
	for seed := r.repeats(1); seed < r.repeats(5); seed++ {
		jobs = append(jobs, r.ticksJob(snapshotsName, snapshots, contender.Channel(transport.Unreliable, fec.Balanced), variationLink, seed+1))
	}
	r.together(jobs)
}

func snapshotContenders() []contender.Contender {
	return append(repairSettings(transport.Unreliable), quicGo, kcp10p3)
}

func renderWorkloads(f *report.Figures) []report.Region {
	columns := append(tickPeers(), channel, stream, lowBandwidth)
	table := report.Table{slices.Concat([]string{"Workload"}, names(columns), []string{"Channel", "Stream", "Low-bandwidth"})}
	for _, v := range variations {
		// The lead that the main table's target has on this link.
		lead := pointOf(f, v.name, kcp10p3)
		lead.p99 = min(lead.p99, pointOf(f, v.name, quicGo).p99, pointOf(f, v.name, kcpGo).p99)
		verdict := func(c contender.Contender) string {
			p := pointOf(f, v.name, c)
			return report.Verdict(p.within(lead, 1), p.p99, lead.p99)
		}
		table.Add(slices.Concat([]string{v.name}, points(f, v.name, columns), []string{verdict(channel), verdict(stream), verdict(lowBandwidth)})...)
	}

	snapshots := report.Table{{"Transport", "On time, %", "Bytes on the wire, × the snapshot's", "Target", "Result"}}
	for _, c := range snapshotContenders() {
		onTime, cost := median(f, snapshotsName, c.Name, "on time"), median(f, snapshotsName, c.Name, "bytes")/snapshotSize
		var target, verdict string
		if c.Name == channel.Name {
			target = report.Pair(snapshotsOnTime, 0, snapshotsCost, 2)
			verdict = report.Verdict(onTime >= snapshotsOnTime && cost <= snapshotsCost, onTime)
		}
		snapshots.Add(c.Name, report.Number(onTime, 1), report.Number(cost, 2), target, verdict)
	}
	return []report.Region{
		{Name: "workloads", Text: table.String() + controlNote(f)},
		{Name: "snapshots", Text: snapshots.String()},
	}
}
