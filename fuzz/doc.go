// Package fuzz holds the fuzz targets. Plain "go test" runs their seeds, and every
// input that has ever found a fault. To search for more:
//
//	go test ./fuzz -run '^$' -fuzz FuzzFrames -fuzztime 5m
package fuzz
