// Lines prints the SHA-256 hash of each line of its input, in order. It uses every
// core, and its memory does not depend on the number of lines.
package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"log"
	"os"
	"runtime"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
)

func main() {
	if err := hashLines(context.Background(), os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func hashLines(ctx context.Context, input io.Reader, output io.Writer) error {
	pool, err := stealing.New(impls.Config{Workers: runtime.GOMAXPROCS(0)})
	if err != nil {
		return err
	}
	defer pool.Close()

	scanner, writer := bufio.NewScanner(input), bufio.NewWriter(output)
	lines := func(yield func(string) bool) {
		for scanner.Scan() && yield(scanner.Text()) { // Text makes a copy, since the scanner reuses its buffer
		}
	}
	hashLine := func(_ context.Context, line string) ([sha256.Size]byte, error) {
		return sha256.Sum256([]byte(line)), nil
	}
	var text []byte
	for hash, err := range stealing.MapSeq(ctx, pool, lines, hashLine) {
		if err != nil {
			return err
		}
		text = append(hex.AppendEncode(text[:0], hash[:]), '\n')
		if _, err := writer.Write(text); err != nil {
			return err
		}
	}
	return cmp.Or(scanner.Err(), writer.Flush())
}
