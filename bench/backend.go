package bench

import (
	"fmt"
	"strings"

	"github.com/poolbench/poolbench/internal/units"
)

var backend = Workload{
	Name: "backend", Example: "10x5ms", About: "holds one of a backend's connections, as a database call does; 10x5ms is 10 connections and 5 ms",
	Parse: newArgumentParser(parseBackendConfig, backendConfig.scale, backendConfig.newWork),
}

// A backendConfig describes a service with a limited number of connections.
type backendConfig struct {
	connections int64
	holdTime    distribution
}

func parseBackendConfig(arg string) (c backendConfig, err error) {
	count, duration, found := strings.Cut(strings.ToLower(arg), "x")
	if !found {
		return c, fmt.Errorf("argument must be a connection count and a hold time, as in 10x5ms, got %q", arg)
	}
	if c.connections, err = units.ParseCount(count, 1e6); err != nil {
		return c, err
	}
	c.holdTime, err = parseDistribution(duration)
	return c, err
}

func (c backendConfig) scale(factor float64) backendConfig {
	return backendConfig{c.connections, c.holdTime.scale(factor)}
}

func (c backendConfig) newWork() Work {
	return Waits(c.holdTime.drawDuration, c.holdTime.mean, c.holdTime.longest).withConnections(c.connections)
}

// BehindBackend returns the work of which only capacity tasks make progress at once. w must be one wait.
func (w Work) BehindBackend(capacity int64) (Work, error) {
	if len(w.Steps) != 1 || w.Steps[0].Computes || w.Steps[0].Slots > 0 {
		return w, fmt.Errorf("backend-capacity needs a trace or a workload that is one wait, got %s; put backend:%dx5ms in place of the part that it limits", w.Spec, capacity)
	}
	return w.withConnections(capacity), nil
}

func (w Work) withConnections(count int64) Work {
	work := w
	work.Steps = []Step{{Duration: w.Steps[0].Duration, Slots: count, Shared: "the backend's " + units.Pluralize(count, "connection")}}
	work.Prepare = func(speed Speed) (func(uint64), error) {
		wait, err := w.Prepare(speed)
		inUse := make(chan struct{}, count)
		return func(id uint64) {
			inUse <- struct{}{}
			wait(id)
			<-inUse
		}, err
	}
	return work
}
