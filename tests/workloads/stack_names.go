// Reads a file from a method in a goroutine, twice, with a pause between.
package main

import (
	"os"
	"time"
)

type table struct{ file *os.File }

//go:noinline
func (t *table) fetch(offset int64) {
	if _, err := t.file.ReadAt(make([]byte, 4096), offset); err != nil { // the read
		panic(err)
	}
}

func (t *table) inlined(offset int64) {
	t.fetch(offset) // the inlined call
}

func work(t *table, done chan bool) {
	t.fetch(1 << 20)
	time.Sleep(200 * time.Millisecond)
	t.inlined(3 << 20) // the second call
	done <- true
}

func main() {
	file, err := os.Open(os.Args[1])
	if err != nil {
		panic(err)
	}
	done := make(chan bool)
	go work(&table{file}, done)
	<-done
}
