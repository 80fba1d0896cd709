package main

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

func TestHashesAreInTheOrderOfTheLines(t *testing.T) {
	var input, actual, expected strings.Builder
	for index := range 20_000 {
		fmt.Fprintln(&input, index)
		fmt.Fprintf(&expected, "%x\n", sha256.Sum256(fmt.Append(nil, index)))
	}
	if err := hashLines(t.Context(), strings.NewReader(input.String()), &actual); err != nil || actual.String() != expected.String() {
		t.Errorf("got %d bytes, %.70q, and error %v; expected %d, %.70q", actual.Len(), actual.String(), err, expected.Len(), expected.String())
	}
}
