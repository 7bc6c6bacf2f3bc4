package clock_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/ticklane/ticklane/clock"
)

// A Client and a Server work over anything that can carry a Request one way and
// a Reply the other. Here that is a path of 40 ms each way, in simulated time,
// to a server that started an hour before the client.
func Example() {
	const oneWay, headStart = 40 * time.Millisecond, time.Hour
	origin := time.Now()
	client := clock.NewClient(origin, nil)
	server := clock.NewServer(origin.Add(-headStart))

	for now := time.Duration(0); now < 2*time.Second; now += 100 * time.Millisecond {
		if request, ok := client.Request(now); ok {
			server.Receive(request, headStart+now+oneWay)
		}
		if reply, ok := server.Reply(headStart + now + oneWay); ok {
			if err := client.Receive(reply, now+2*oneWay); err != nil {
				log.Fatal(err)
			}
		}
	}

	c, instant := client.Clock(), origin.Add(2*time.Second)
	fmt.Println("error:", c.At(instant).Sub(server.Clock().At(instant)))
	fmt.Println("tick:", c.Tick(c.At(instant), 50*time.Millisecond))
	fmt.Println("lead:", c.Lead())
	// Output:
	// error: 0s
	// tick: 72040
	// lead: 43ms
}

func ExampleExchange() {
	const minute = 17*time.Hour + time.Minute // 17:01
	e := clock.Exchange{
		Sent:     minute,
		Received: minute + 32*time.Second,
		Answered: minute + 33*time.Second,
		Returned: minute + 5*time.Second,
	}
	fmt.Println("delay", e.Delay(), "offset", e.Offset())
	// Output: delay 4s offset 30s
}

func ExampleMinDelay() {
	const ms = time.Millisecond
	// The server is 1s ahead and 50ms away. Each exchange meets a queue, one on
	// the way there and one on the way back.
	var estimator clock.MinDelay
	for _, e := range []clock.Exchange{
		{Sent: 0, Received: 1080 * ms, Answered: 1080 * ms, Returned: 130 * ms},
		{Sent: 200 * ms, Received: 1250 * ms, Answered: 1250 * ms, Returned: 340 * ms},
	} {
		fmt.Println("alone", e.Offset(), "together", estimator.Add(e).Offset)
	}
	// Output:
	// alone 1.015s together 1.015s
	// alone 980ms together 1s
}

func ExampleClock_Ticks() {
	c := clock.NewServer(time.Now()).Clock()
	var first int64
	for tick := range c.Ticks(context.Background(), 10*time.Millisecond) {
		if first == 0 {
			first = tick
		}
		fmt.Println("step", tick-first)
		if tick == first+2 {
			break
		}
	}
	// Output:
	// step 0
	// step 1
	// step 2
}
