package trace

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A decimal is the number significand × 10^exponent. It replaces float64, which
// cannot represent a Unix time to the nanosecond.
type decimal struct {
	significand int64
	exponent    int
}

// parseDecimal parses a plain number, such as -12, 0.5 or 1.8E+12.
func parseDecimal(text string) (decimal, bool) {
	var d decimal
	text, negative := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	sawDigit, sawPoint := false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			sawDigit = true
			if d.significand < math.MaxInt64/10 {
				d.significand = d.significand*10 + int64(c-'0')
			} else {
				d.exponent++ // drop the digit, which would overflow the significand
			}
			if sawPoint {
				d.exponent--
			}
		case c == '.' && !sawPoint:
			sawPoint = true
		case (c == 'e' || c == 'E') && sawDigit:
			exponent, err := strconv.ParseInt(text[i+1:], 10, 8)
			if err != nil {
				return decimal{}, false
			}
			d.exponent += int(exponent)
			i = len(text)
		default:
			return decimal{}, false
		}
	}
	if negative {
		d.significand = -d.significand
	}
	return d, sawDigit
}

// toNanoseconds converts d from the unit u to the nearest nanosecond. It returns
// false if the result overflows an int64.
func (d decimal) toNanoseconds(u unit) (int64, bool) {
	n, exponent := d.significand, d.exponent+u.exponent
	for ; exponent > 0; exponent-- {
		if n > math.MaxInt64/10 || n < math.MinInt64/10 {
			return 0, false
		}
		n *= 10
	}
	for ; exponent < -1; exponent++ {
		n /= 10
	}
	if exponent == -1 {
		n = n/10 + n%10/5 // round half away from zero
	}
	return n, true
}

// The patterns match numbers that have thousands separators.
var (
	decimalPointPattern   = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([, '’\x{a0}\x{202f}]\d{3})+(\.\d*)?$`)
	decimalCommaPattern   = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([. '’\x{a0}\x{202f}]\d{3})+(,\d*)?$`)
	groupSeparatorRemover = strings.NewReplacer(",", "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
	separatorSwapper      = strings.NewReplacer(",", ".", ".", ",")
)

// parseWithDecimalPoint parses a number such as 1,234.5.
func parseWithDecimalPoint(text string) (decimal, bool) {
	if d, ok := parseDecimal(text); ok || !decimalPointPattern.MatchString(text) {
		return d, ok
	}
	return parseDecimal(groupSeparatorRemover.Replace(text))
}

// parseWithDecimalComma parses a number such as 1.234,5.
func parseWithDecimalComma(text string) (decimal, bool) {
	swapped := separatorSwapper.Replace(text)
	if d, ok := parseDecimal(swapped); ok || !decimalCommaPattern.MatchString(text) {
		return d, ok
	}
	return parseDecimal(groupSeparatorRemover.Replace(swapped))
}

func parseWithEitherSeparator(text string) (decimal, bool) {
	if d, ok := parseWithDecimalPoint(text); ok {
		return d, true
	}
	return parseWithDecimalComma(text)
}

var (
	// errSyntax skips one line. Any other error from parsing a field rejects the file.
	errSyntax             = errors.New("invalid syntax")
	errAmbiguousSeparator = errors.New("has a separator that could be for decimals or for thousands; save the numbers with a decimal point and no thousands separator")
)

// A numberStyle is the evidence for the decimal separator that a file uses.
type numberStyle struct {
	usesPoint, usesComma bool // some number is valid only with this decimal separator
	pointMayGroup        bool // the delimiter is ';', as in locales where 1.234 means 1234
}

func (s *numberStyle) observeNumber(text string) {
	_, isPoint := parseWithDecimalPoint(text)
	_, isComma := parseWithDecimalComma(text)
	s.usesPoint = s.usesPoint || isPoint && !isComma
	s.usesComma = s.usesComma || isComma && !isPoint
}

// parseNumber parses text in this style. The error is errSyntax or errAmbiguousSeparator.
func (s numberStyle) parseNumber(text string) (decimal, error) {
	if d, ok := parseDecimal(text); ok && !s.usesComma && (s.usesPoint || !s.pointMayGroup) {
		return d, nil
	}
	if strings.ContainsAny(text, ":T") { // a date: skip the slow regular expressions
		return decimal{}, errSyntax
	}
	pointValue, isPoint := parseWithDecimalPoint(text)
	commaValue, isComma := parseWithDecimalComma(text)
	switch {
	case !isPoint && !isComma:
		return decimal{}, errSyntax
	case !isComma:
		return pointValue, nil
	case !isPoint, pointValue == commaValue:
		return commaValue, nil
	case s.usesPoint == s.usesComma:
		return decimal{}, errAmbiguousSeparator
	case s.usesPoint:
		return pointValue, nil
	}
	return commaValue, nil
}
