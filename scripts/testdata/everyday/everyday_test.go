package everyday

import (
	"strconv"
	"strings"
	"testing"
)

var (
	words        = createWords()
	text         = strings.Join(words, " ")
	table        = strings.Repeat("7,\"a, b\",2.50\n", 30)
	source       = "package p\n" + strings.Repeat("func f(a, b int) int { return a*2 + b }\n", 10)
	order        = Order{7, "a shop", words[:10], map[string]float64{"1": 2.5, "4": 10}}
	orderJSON, _ = EncodeJSON(order)
)

func createWords() (words []string) {
	for i := range 200 {
		words = append(words, strconv.Itoa(i*i%97))
	}
	return words
}

func BenchmarkEncodeJSON(b *testing.B) {
	for b.Loop() {
		EncodeJSON(order)
	}
}

func BenchmarkDecodeJSON(b *testing.B) {
	for b.Loop() {
		DecodeJSON(orderJSON)
	}
}

func BenchmarkParseCSV(b *testing.B) {
	for b.Loop() {
		ParseCSV(table)
	}
}

func BenchmarkParseQuery(b *testing.B) {
	for b.Loop() {
		ParseQuery("q=a+pool&page=2&tag=go&tag=%E2%9C%93")
	}
}

func BenchmarkParseSource(b *testing.B) {
	for b.Loop() {
		ParseSource(source)
	}
}

func BenchmarkIndex(b *testing.B) {
	for b.Loop() {
		Index(text)
	}
}

func BenchmarkParseTime(b *testing.B) {
	for b.Loop() {
		ParseTime("Mon, 02 Jan 2006 15:04:05 -0700")
	}
}

func BenchmarkFindNumbers(b *testing.B) {
	for b.Loop() {
		FindNumbers(text)
	}
}

func BenchmarkFormatOrder(b *testing.B) {
	for b.Loop() {
		FormatOrder(order)
	}
}

func BenchmarkRenderReceipt(b *testing.B) {
	for b.Loop() {
		RenderReceipt(order)
	}
}

func BenchmarkSumNumbers(b *testing.B) {
	for b.Loop() {
		SumNumbers(words)
	}
}

func BenchmarkGroupByPrefix(b *testing.B) {
	for b.Loop() {
		GroupByPrefix(words)
	}
}
