package trace

import (
	"bufio"
	"bytes"
	"io"
)

const (
	blockSize        = 1 << 18
	maxPendingBlocks = 8
)

// A blockMapper converts blocks of whole lines concurrently, since parsing takes most of the time of reading a log.
type blockMapper[T []record | []byte] struct {
	reader  *textReader
	scanner *bufio.Scanner
	convert func(block string) T
	pending []chan T // in file order
}

// newBlockMapper reads lines, which is reader or comes from it.
func newBlockMapper[T []record | []byte](reader *textReader, lines io.Reader, convert func(string) T) *blockMapper[T] {
	scanner := bufio.NewScanner(lines)
	scanner.Buffer(make([]byte, 2*blockSize), 2*maxRecordSize) // reader enforces the exact limit
	scanner.Split(splitBlocks)
	return &blockMapper[T]{reader: reader, scanner: scanner, convert: convert}
}

// next returns the result of the next block. If there is none, m.scanner has any error.
func (m *blockMapper[T]) next() (_ T, found bool) {
	for len(m.pending) < maxPendingBlocks && m.scanner.Scan() {
		m.reader.endRecord()
		block, result := m.scanner.Text(), make(chan T, 1)
		go func() { result <- m.convert(block) }()
		m.pending = append(m.pending, result)
	}
	if len(m.pending) == 0 {
		return nil, false
	}
	result := m.pending[0]
	m.pending = m.pending[1:]
	return <-result, true
}

// splitBlocks is a bufio.SplitFunc that ends each block at the first newline after blockSize bytes.
func splitBlocks(data []byte, atEOF bool) (advance int, block []byte, err error) {
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	if len(data) <= blockSize {
		return 0, nil, nil
	}
	i := bytes.IndexByte(data[blockSize:], '\n')
	if i < 0 {
		return 0, nil, nil
	}
	return blockSize + i + 1, data[:blockSize+i+1], nil
}
