package socket

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A doorbell stands between a server's socket and Go's poller, which would wake
// a thread for every datagram that arrives and for every one that is sent. It
// is an epoll instance that rings for the socket or, while a crowd is sending,
// for a timer instead. Waking costs several times what a datagram does.
type doorbell struct {
	socket *os.File // unknown to Go's poller
	epoll  *os.File
	raw    syscall.RawConn // of epoll
	timer  int

	pause time.Duration
	crowd crowd
	muted bool
}

// installDoorbell moves the socket from package net to a descriptor of its own.
func (f *fastPath) installDoorbell(pause time.Duration) (err error) {
	s, d := f.socket, &doorbell{pause: pause, timer: -1}
	s.control(func(fd uintptr) { err = d.open(fd) })
	if err == nil {
		s.raw, err = d.socket.SyscallConn()
	}
	if err != nil {
		_ = d.Close() // whatever part of it was made
		return err
	}
	f.doorbell, s.closer = d, d
	return s.pc.Close()
}

func (d *doorbell) open(original uintptr) error {
	socket, err := unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	// NewFile polls a descriptor only if it is non-blocking. The socket's calls
	// all pass MSG_DONTWAIT, so its mode means nothing else.
	if d.socket, err = newFile(socket, false); err != nil {
		return err
	}
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	if d.epoll, err = newFile(epoll, true); err != nil {
		return err
	}
	if d.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC); err != nil {
		return os.NewSyscallError("timerfd_create", err)
	}
	for _, fd := range []int{socket, d.timer} {
		if err := unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}); err != nil {
			return os.NewSyscallError("epoll_ctl", err)
		}
	}
	d.raw, err = d.epoll.SyscallConn()
	return err
}

func newFile(fd int, polled bool) (*os.File, error) {
	err := unix.SetNonblock(fd, polled)
	return os.NewFile(uintptr(fd), "udp"), os.NewSyscallError("fcntl", err)
}

// Close waits for the reader to let go of epoll, and so of the timer.
func (d *doorbell) Close() error {
	if err := d.epoll.Close(); errors.Is(err, os.ErrClosed) {
		return net.ErrClosed
	}
	_ = unix.Close(d.timer)
	return d.socket.Close()
}

// set chooses what rings next, once the socket has been emptied. Changing a
// registration or a timer allocates nothing in the kernel, and cannot fail.
func (d *doorbell) set(epoll, socket uintptr) {
	mute := d.crowd.present(time.Now())
	if !mute && !d.muted {
		return
	}
	event, timer := unix.EpollEvent{Events: unix.EPOLLIN}, unix.ItimerSpec{}
	if mute {
		event.Events, timer.Value = 0, unix.NsecToTimespec(int64(d.pause))
	}
	if mute != d.muted {
		d.muted = mute
		_ = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, int(socket), &event)
	}
	// Setting a timer also clears its last expiry, so it is never read.
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(d.timer), 0, uintptr(unsafe.Pointer(&timer)), 0, 0, 0)
}
