package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ticklane/ticklane/bench/peers/internal/contender"
)

// serverEnv holds a Server as JSON, in the process that is to be that server.
const serverEnv = "TICKLANE_BENCH_SERVER"

// A Style is how a server's application treats its connections.
type Style int

// The styles of server.
const (
	Goroutines Style = iota // echoes, with a goroutine for each connection
	OneLoop                 // echoes, from one goroutine
	Holding                 // echoes the hello, then keeps the connection with no goroutine
)

// A Server runs in a process of its own, so that its CPU time and memory can be
// told from its clients'.
type Server struct {
	Contender contender.Contender `json:"-"`
	Name      string              // set from Contender, for the other process
	Style     Style
	Cores     int           // GOMAXPROCS; zero means all
	Work      time.Duration // CPU time that the application spends on each message
	Profile   string        // file for a CPU profile of the measured time, if any
}

// A request asks the server's process for its usage, after doing something.
type request int

const (
	justReport request = iota
	collectGarbage
	startProfile
	stopProfile
)

type usage struct {
	Addr   string
	At     time.Time
	CPU    time.Duration // user and system
	Echoed int64         // bytes
	Memory int64         // live heap and stacks, after collectGarbage
}

// A serverProcess is the parent's handle on a Server.
type serverProcess struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

// start runs this executable again, as the server.
func (s Server) start() (*serverProcess, error) {
	s.Name = s.Contender.Name
	spec, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &serverProcess{cmd: exec.Command(self)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), serverEnv+"="+string(spec)), os.Stderr
	if p.requests, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	replies, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.replies = json.NewDecoder(replies)
	return p, p.cmd.Start()
}

func (p *serverProcess) ask(req request) (u usage, err error) {
	if err = json.NewEncoder(p.requests).Encode(req); err == nil {
		err = p.replies.Decode(&u)
	}
	if err != nil {
		err = fmt.Errorf("server process: %w", err)
	}
	return u, err
}

// Close ends the server, which exits when its input does.
func (p *serverProcess) Close() error { return errors.Join(p.requests.Close(), p.cmd.Wait()) }

// ServeIfAsked returns at once, unless this process was started to be a Server.
// Then it serves as the contender of that name, and exits. Call it first in main.
func ServeIfAsked(contenders ...contender.Contender) {
	spec := os.Getenv(serverEnv)
	if spec == "" {
		return
	}
	if err := serve(spec, contenders); err != nil {
		fmt.Fprintln(os.Stderr, "server process:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(spec string, contenders []contender.Contender) error {
	var s Server
	if err := json.Unmarshal([]byte(spec), &s); err != nil {
		return err
	}
	i := slices.IndexFunc(contenders, func(c contender.Contender) bool { return c.Name == s.Name })
	if i < 0 {
		return fmt.Errorf("no contender %q", s.Name)
	}
	runtime.GOMAXPROCS(s.Cores)
	l, err := contenders[i].Listen()
	if err != nil {
		return err
	}
	var echoed atomic.Int64
	failed := make(chan error)
	count := func(n int) {
		echoed.Add(int64(n))
		if s.Work > 0 {
			for range n / messageSize { // one long spin would count the time that it was preempted
				spin(s.Work)
			}
		}
	}
	go func() { failed <- s.Style.serve(l, count) }()
	go func() { failed <- s.answer(l.Addr(), &echoed) }()
	return <-failed
}

func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}

func (style Style) serve(l contender.Listener, count func(int)) error {
	ctx := context.Background()
	if style == OneLoop {
		looper, ok := l.(contender.Looper)
		if !ok {
			return errors.New("this contender cannot be served from one loop")
		}
		return looper.EchoLoop(ctx, count)
	}
	var mu sync.Mutex
	var held []contender.Conn
	for {
		conn, err := l.Accept(ctx)
		if err != nil {
			return err
		}
		// The client notices, and reports, any failure of its connection.
		go func() {
			if style == Goroutines {
				_ = echo(conn, count)
				_ = conn.Close()
			} else if hearHello(conn) == nil && sayHello(conn) == nil {
				mu.Lock()
				defer mu.Unlock()
				held = append(held, conn)
			}
		}()
	}
}

// answer replies to the parent's requests until there are no more.
func (s Server) answer(addr string, echoed *atomic.Int64) error {
	for requests := json.NewDecoder(os.Stdin); requests.More(); {
		var req request
		if err := requests.Decode(&req); err != nil {
			return err
		}
		u := usage{Addr: addr}
		switch {
		case req == collectGarbage:
			u.Memory = liveMemory()
		case req == startProfile && s.Profile != "":
			file, err := os.Create(s.Profile) // closed by the exit
			if err != nil {
				return err
			}
			if err := pprof.StartCPUProfile(file); err != nil {
				return err
			}
		case req == stopProfile:
			pprof.StopCPUProfile()
		}
		var rusage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &rusage); err != nil {
			return err
		}
		u.At, u.Echoed = time.Now(), echoed.Load()
		u.CPU = time.Duration(rusage.Utime.Nano() + rusage.Stime.Nano())
		if err := json.NewEncoder(os.Stdout).Encode(u); err != nil {
			return err
		}
	}
	return nil
}

func liveMemory() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go at the second
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc + m.StackInuse)
}
