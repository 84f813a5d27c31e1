// Goroutines that change threads, and whose stacks move, in the middle of a call.
package main

import (
	"fmt"
	"sync"
	"time"
)

type server struct{ done sync.WaitGroup }

//go:noinline
func grow(depth int) int {
	var room [512]int
	if depth > 1 {
		room[depth] = grow(depth - 1)
	}
	return room[depth] + 1
}

//go:noinline
func (s *server) handle() {
	defer s.done.Done()
	time.Sleep(5 * time.Millisecond)
	grow(10)
}

func main() {
	s := &server{}
	s.done.Add(40)
	for i := 0; i < 40; i++ {
		go s.handle()
	}
	s.done.Wait()
	time.Sleep(200 * time.Millisecond)
	fmt.Println("done")
}
