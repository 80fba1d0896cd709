package bench

var stack = Workload{
	Name: "stack", Example: "32KiB", About: "uses the given amount of stack, which a new goroutine must first grow",
	Parse: newSizeParser(128<<20, func(bytes int) func(uint64) {
		return func(uint64) { growStack(bytes / frameSize) }
	}),
}

// frameSize is about what one call of growStack takes, with its return address.
const frameSize = 512

//go:noinline
func growStack(frames int) byte {
	var frame [frameSize - 32]byte
	frame[frames%len(frame)] = 1
	if frames > 1 {
		frame[0] = growStack(frames - 1)
	}
	return frame[frames/2%len(frame)]
}
