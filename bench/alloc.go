package bench

var alloc = Workload{
	Name: "alloc", Example: "4KiB", About: "allocates and writes the given amount of memory",
	Parse: newSizeParser(1<<30, func(bytes int) func(uint64) {
		return func(id uint64) {
			const cacheLine = 64
			buf := allocateOnHeap(bytes)
			for i := 0; i < len(buf); i += cacheLine {
				buf[i] = byte(id) | 1
			}
		}
	}),
}

//go:noinline
func allocateOnHeap(bytes int) []byte { return make([]byte, bytes) }
