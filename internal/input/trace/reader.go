package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/poolbench/poolbench/internal/units"
)

const (
	headSize      = 1 << 20  // the number of bytes from which the format is detected
	maxRecordSize = 16 << 20 // large because vegeta logs the body of each response
	gzipMagic     = "\x1f\x8b"
)

var errRecordTooLong = fmt.Errorf("a line or a quoted value is longer than the limit of %s", units.FormatBytes(maxRecordSize))

// A textReader reads a log as uncompressed UTF-8, without its wrappers. It fails when ctx is canceled
// or a record exceeds maxRecordSize.
type textReader struct {
	ctx  context.Context
	text *bufio.Reader

	usesCR     bool // lines end in a carriage return alone, as some spreadsheets write them
	recordSize int  // bytes read since the last call of endRecord
}

// newTextReader returns a reader of the whole file, and a copy of the complete
// lines in its first headSize bytes.
func newTextReader(ctx context.Context, file io.Reader) (r *textReader, head string, err error) {
	raw := bufio.NewReaderSize(file, 1<<16)
	var uncompressed io.Reader = raw
	if magic, _ := raw.Peek(len(gzipMagic)); string(magic) == gzipMagic { // the next Peek reports any error
		if uncompressed, err = gzip.NewReader(raw); err != nil {
			return nil, "", translateReadError(err)
		}
	}
	r, head, err = peekHead(ctx, transform.NewReader(uncompressed, unicode.BOMOverride(transform.Nop)))
	for _, w := range wrappers {
		if firstLine, _, _ := strings.Cut(strings.TrimSpace(head), "\n"); err == nil && w.matches(firstLine) {
			r, head, err = peekHead(ctx, &convertingReader{blocks: newBlockMapper(r, r, w.convertBlock)})
		}
	}
	return r, head, err
}

func peekHead(ctx context.Context, source io.Reader) (r *textReader, head string, err error) {
	text := bufio.NewReaderSize(source, headSize)
	prefix, err := text.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, "", translateReadError(err)
	}
	r = &textReader{ctx: ctx, text: text}
	r.usesCR = bytes.Count(prefix, []byte("\r")) > 2*bytes.Count(prefix, []byte("\n"))
	r.normalizeNewlines(prefix)
	if lastNewline := bytes.LastIndexByte(prefix, '\n'); err == nil && lastNewline >= 0 {
		prefix = prefix[:lastNewline]
	}
	return r, string(prefix), nil
}

func (r *textReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if r.recordSize > maxRecordSize {
		return 0, errRecordTooLong
	}
	n, err := r.text.Read(p)
	r.recordSize += n
	r.normalizeNewlines(p[:n])
	return n, translateReadError(err)
}

// endRecord restarts the count of bytes that maxRecordSize limits.
func (r *textReader) endRecord() { r.recordSize = 0 }

func (r *textReader) normalizeNewlines(text []byte) {
	if !r.usesCR {
		return
	}
	for i, b := range text {
		if b == '\r' {
			text[i] = '\n'
		}
	}
}

func translateReadError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip data is truncated; recover the readable part with zcat")
	}
	return err
}
