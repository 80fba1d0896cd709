package trace

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// BenchmarkRead reads ten million requests in random order. Each file takes up to 4 GB under TMPDIR.
func BenchmarkRead(b *testing.B) {
	requestCount := 10_000_000
	if testing.Short() {
		requestCount = 1000
	}
	// The arguments of each line are the time as a date, the time in Unix nanoseconds, the duration in microseconds, an ID, and the end in Unix nanoseconds.
	for _, log := range []struct{ name, line string }{
		{"vegeta-csv", "%[2]d,200,%[3]d000,0,2,,,,1,GET,http://a/items/%[4]d,"},
		{"nginx", `192.0.2.1 - - [%[1]s] "GET /items/%[4]d HTTP/1.1" 200 512 "-" "curl/8" rt=0.0%[3]d`},
		{"slog-json", `{"time":"%[1]s","level":"INFO","msg":"request","path":"/items/%[4]d","status":200,"duration":%[3]d000}`},
		{"logfmt", `time=%[1]s level=INFO msg=request path=/items/%[4]d status=200 duration=%[3]dus`},
		{"docker", `{"log":"{\"time\":\"%[1]s\",\"msg\":\"request\",\"path\":\"/items/%[4]d\",\"duration\":%[3]d000}\n","stream":"stdout","time":"%[1]s"}`},
		{"otlp", `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"GET","kind":2,"startTimeUnixNano":"%[2]d","endTimeUnixNano":"%[5]d",` +
			`"attributes":[{"key":"url.path","value":{"stringValue":"/items/%[4]d"}}]}]}]}]}`},
	} {
		b.Run(log.name, func(b *testing.B) {
			path := writeRandomLog(b, log.line+"\n", requestCount)
			for b.Loop() {
				if actual, err := Read(b.Context(), path, Options{}); err != nil {
					b.Fatal(err)
				} else if len(actual.Requests) != requestCount {
					b.Fatalf("got %d requests, expected %d", len(actual.Requests), requestCount)
				}
			}
		})
	}
}

func writeRandomLog(b *testing.B, line string, requestCount int) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "log"))
	if err != nil {
		b.Fatal(err)
	}
	writer, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
	for range requestCount {
		start, micros := time.Unix(1_800_000_000, random.Int64N(int64(time.Hour))).UTC(), 10_000+random.Int64N(80_000)
		_, _ = fmt.Fprintf(writer, line, start.Format(time.RFC3339Nano), start.UnixNano(), micros, random.IntN(1000), start.UnixNano()+1000*micros)
	}
	if err := errors.Join(writer.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}
