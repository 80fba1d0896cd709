package subprocess

import (
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
)

// ProfileKinds lists what Job.Profiles can ask for.
var ProfileKinds = []string{"cpu", "heap", "mutex", "block", "trace"}

// startProfiles returns what finishes the files.
func startProfiles(paths map[string]string) (stop func() error, err error) {
	var stops []func() error
	for kind, path := range paths {
		file, err := os.Create(path)
		if err != nil {
			return nil, err
		}
		finish := func() error {
			runtime.GC() // a heap profile is as of the last collection
			return pprof.Lookup(kind).WriteTo(file, 0)
		}
		switch kind {
		case "cpu":
			err, finish = pprof.StartCPUProfile(file), func() error { pprof.StopCPUProfile(); return nil }
		case "trace":
			err, finish = trace.Start(file), func() error { trace.Stop(); return nil }
		case "mutex":
			runtime.SetMutexProfileFraction(1)
		case "block":
			runtime.SetBlockProfileRate(1)
		}
		if err != nil {
			return nil, err
		}
		stops = append(stops, finish, file.Close)
	}
	if paths["heap"] == "" {
		runtime.MemProfileRate = 0 // as in a program that does not link pprof
	}
	return func() (err error) {
		for _, stop := range stops {
			err = errors.Join(err, stop())
		}
		return err
	}, nil
}
