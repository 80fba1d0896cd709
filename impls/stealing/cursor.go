package stealing

import "time"

// A cursor is the position in the queue from which a worker takes its tasks.
//
// Workers that share a block move its cache lines between them for every task.
// That matters only if the tasks are short, and then they spread over the first
// few blocks, as far as block.lookaheadLimit allows. Longer tasks start in exact order.
type cursor struct {
	blockIndex   uint64 // of the block to try first
	nextSequence uint64 // after that of the last task taken

	conflictCount uint // times that another worker had taken nextSequence
	lastSampled   time.Duration
	hasShortTasks bool
}

// moveCursor is called when the worker has taken the task with that sequence number, and it
// is the first of its block or is not cursor.nextSequence.
func (w *worker) moveCursor(sequence uint64) {
	const sampleInterval, shortTask = 8, 10 * time.Microsecond
	c, q := &w.cursor, &w.pool.queue
	c.blockIndex = sequence / blockSize
	if sequence%blockSize == 0 || !q.canSpread() {
		return
	}
	c.conflictCount++
	isSampling := c.conflictCount%sampleInterval == 0
	if isSampling {
		now := w.pool.readClock()
		c.hasShortTasks = now-c.lastSampled < sampleInterval*shortTask
		c.lastSampled = now
	}
	// If all workers that share a block left it at once, they would meet again in the next.
	isNewToBlock := c.blockIndex != (c.nextSequence-1)/blockSize
	if !c.hasShortTasks || !isNewToBlock && !isSampling {
		return
	}
	if index, ok := q.findUnstartedBlock(); ok {
		c.blockIndex = index
	}
}
