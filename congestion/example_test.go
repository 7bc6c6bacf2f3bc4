package congestion_test

import (
	"fmt"
	"time"

	"github.com/ticklane/ticklane/congestion"
)

// A sender asks the controller for its limits, and the pacer when to send.
func Example() {
	controller := congestion.NewFixed(1_000_000)
	var pacer congestion.Pacer
	var now time.Duration

	limits := controller.Limits()
	for range 100 {
		now = max(now, pacer.Next(now, limits))
		pacer.Sent(now, limits, 1000)
	}
	fmt.Println("the last packet left at", now)
	// Output: the last packet left at 87ms
}

// logged reports each loss, and leaves the decisions to another controller.
type logged struct{ congestion.Controller }

func (l logged) Update(f congestion.Feedback) {
	if f.Lost > 0 {
		fmt.Println("lost", f.Lost, "bytes at", f.Now)
	}
	l.Controller.Update(f)
}

// A controller of one's own can wrap one of the package's.
func ExampleController() {
	var controller congestion.Controller = logged{congestion.New()}
	controller.Update(congestion.Feedback{Now: time.Second, Lost: 1200})
	// Output: lost 1200 bytes at 1s
}
