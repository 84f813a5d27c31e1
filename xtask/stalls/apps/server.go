// A server of lines, with a heap that takes a while to collect.
package main

import (
	"bufio"
	"crypto/sha512"
	"net"
	"os"
	"runtime"
)

type node struct{ next *node }

var heap []*node

func checksum() (sum [64]byte) {
	for i := 0; i < 600_000; i++ {
		sum = sha512.Sum512(sum[:])
	}
	return sum
}

func serve(client net.Conn) {
	for lines := bufio.NewScanner(client); lines.Scan(); {
		switch lines.Text() {
		case "collect":
			runtime.GC()
		case "hash":
			checksum()
		}
		client.Write([]byte("ok\n"))
	}
}

func main() {
	for i := 0; i < 10_000_000; i++ {
		heap = append(heap, &node{&node{}})
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
	for err == nil {
		var client net.Conn
		if client, err = listener.Accept(); err == nil {
			go serve(client)
		}
	}
}
