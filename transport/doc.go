// Package transport is an encrypted, reliable transport over UDP, made for
// games: packet loss is repaired before it shows up as lag.
//
// [Listen] and [Dial] stand in for those of package net, and a [Conn] is a
// [net.Conn]. Beside that byte stream, a connection carries the message
// channels that its [Config] lists, each with its own [Delivery], and a clock
// that both ends share. A [Group] lets one goroutine serve a room of players
// from its tick loop.
//
// Every method is safe for concurrent use, unless it says otherwise.
package transport
