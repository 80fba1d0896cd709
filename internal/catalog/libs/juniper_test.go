//go:build !poolbench_no_juniper

package libs

import (
	"errors"
	"math"
	"testing"

	"github.com/poolbench/poolbench/impls"
)

func TestJuniperReportsWhatItCannotRun(t *testing.T) {
	cfg := impls.Config{Workers: 2}
	if _, err := Juniper.New(cfg); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("New returned %v, expected errors.ErrUnsupported", err)
	}
	if err := Juniper.RunLoop(cfg, newLoop(math.MaxInt32, func(int) {})); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("RunLoop with a count that overflows int32 returned %v, expected errors.ErrUnsupported", err)
	}
}
