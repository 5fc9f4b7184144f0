// Writes a report through layers of Go's standard library: blame_report FILE
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"os"
)

func writeInvoices(file *os.File) {
	for i := 0; i < 200; i++ {
		fmt.Fprintf(file, "%8191d\n", i) // prints an invoice
	}
}

func writeIndex(file *os.File) {
	buffered := bufio.NewWriter(file)
	for i := 0; i < 50; i++ {
		json.NewEncoder(buffered).Encode(make([]int, 4096)) // encodes the index
	}
	buffered.Flush()
}

func main() {
	file, err := os.OpenFile(os.Args[1], os.O_CREATE|os.O_WRONLY|os.O_SYNC, 0o644)
	if err != nil {
		log.Fatal(err)
	}
	writeInvoices(file)
	writeIndex(file)
}
