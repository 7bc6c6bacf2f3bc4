// Package bench holds benchmarks of Ticklane as a whole, over real sockets on
// loopback:
//
//	go test -bench . ./bench
//
// Both ends run in one process, so each figure covers both. Comparisons with
// other transports are in bench/peers, which is a module of its own.
package bench
