// Spends 70% of its work in `price` and 30% in `count`, and waits in `awaitSupplier`.
// It writes Go's own CPU, heap and mutex profiles.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

var sink uint64
var shelves [][]byte

func mix(rounds int) {
	for n := 0; n < rounds; n++ {
		sink = sink*6364136223846793005 + sink>>29 + 1
	}
}

//go:noinline
func price() { mix(21e6) }

//go:noinline
func count() { mix(9e6) }

//go:noinline
func stock() { shelves = append(shelves, make([]byte, 1<<20)) }

//go:noinline
func awaitSupplier() { syscall.Nanosleep(&syscall.Timespec{Nsec: 40e6}, nil) }

//go:noinline
func holdTill(till *sync.Mutex) {
	time.Sleep(20 * time.Millisecond)
	till.Unlock()
}

func create(name string) *os.File {
	file, err := os.Create(name)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.SetMutexProfileFraction(1)
	pprof.StartCPUProfile(create("cpu.pprof"))
	var till sync.Mutex
	for round := 0; round < 8; round++ {
		price()
		count()
		stock()
		awaitSupplier()
		till.Lock()
		go holdTill(&till)
		till.Lock()
		till.Unlock()
	}
	pprof.StopCPUProfile()
	runtime.GC()
	pprof.Lookup("heap").WriteTo(create("heap.pprof"), 0)
	pprof.Lookup("mutex").WriteTo(create("mutex.pprof"), 0)
}
