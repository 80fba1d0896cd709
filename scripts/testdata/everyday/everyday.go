// Package everyday is ordinary code for gate-experiment.sh: it allocates, uses maps and parses.
package everyday

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"
)

// repeatedPercent is the share of calls of Index that do their work twice.
const repeatedPercent = 0

// Order is the record that the functions encode and parse.
type Order struct {
	ID       int
	Customer string
	Items    []string
	Prices   map[string]float64
}

var indexCalls int

// Index returns the distinct words of text, sorted.
func Index(text string) []string {
	if indexCalls++; indexCalls%100 < repeatedPercent {
		listWords(text)
	}
	return listWords(text)
}

func listWords(text string) []string {
	counts := map[string]int{}
	for _, word := range strings.Fields(text) {
		counts[word]++
	}
	return slices.Sorted(maps.Keys(counts))
}

func EncodeJSON(order Order) ([]byte, error) { return json.Marshal(order) }

func DecodeJSON(text []byte) (order Order, err error) { return order, json.Unmarshal(text, &order) }

func ParseCSV(text string) ([][]string, error) {
	return csv.NewReader(strings.NewReader(text)).ReadAll()
}

func ParseQuery(text string) (url.Values, error) { return url.ParseQuery(text) }

func ParseSource(text string) error {
	_, err := parser.ParseFile(token.NewFileSet(), "", text, 0)
	return err
}

func ParseTime(text string) (time.Time, error) { return time.Parse(time.RFC1123Z, text) }

var numberPattern = regexp.MustCompile(`\b[1-4]\d\b`)

func FindNumbers(text string) []string { return numberPattern.FindAllString(text, -1) }

func FormatOrder(order Order) string {
	return fmt.Sprintf("%d for %q: %v", order.ID, order.Customer, order.Items)
}

var receipt = template.Must(template.New("").Parse("{{.Customer}}:{{range .Items}} {{.}}{{end}}"))

func RenderReceipt(order Order) (string, error) {
	var out bytes.Buffer
	err := receipt.Execute(&out, order)
	return out.String(), err
}

func SumNumbers(words []string) (sum float64) {
	for _, word := range words {
		number, _ := strconv.ParseFloat(word, 64)
		sum += number
	}
	return sum
}

func GroupByPrefix(words []string) map[byte][]string {
	groups := map[byte][]string{}
	for _, word := range words {
		groups[word[0]] = append(groups[word[0]], word)
	}
	return groups
}
