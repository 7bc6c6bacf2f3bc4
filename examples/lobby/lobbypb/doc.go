// Package lobbypb is the lobby's messages and stubs, generated from lobby.proto.
package lobbypb

//go:generate go run github.com/ticklane/ticklane/rpc/cmd/protoc-gen-ticklane lobby.proto
