// Package clock gives every machine in a game the server's time.
//
// A [Clock] reads the server's timeline, counts its ticks, and says how far
// ahead to send input and how far behind to interpolate. With package
// transport, Conn.Clock returns one that needs no set-up.
//
// Over any other transport, a [Client] keeps a Clock synchronised by sending
// each [Request] to a [Server] and receiving its [Reply]. Neither does I/O or
// starts a goroutine. Their methods take the present as now, the result of
// [time.Since] on the origin that they were made with, so a step of the wall
// clock moves nothing.
//
// No exchange of timestamps can detect a path that is always slower one way
// than the other. Half of such a difference stays as an error in [Clock.Now];
// [Clock.ErrorBound] allows for it, and it cancels out of a time that is
// shifted by [Clock.Lead] or [Clock.Lag].
package clock
