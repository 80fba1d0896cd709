package sizing

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/schema"
)

// A trafficModel is the simulator's input at a load factor of 1: a whole trace, or generated tasks.
type trafficModel struct {
	arrival.Traffic
	first, tasks int64
	steps        []bench.Step
	scenario     schema.Scenario // for its fan-out

	// These are for one arrival, with all its tasks, and without queueing.
	stepMeans    []float64     // the mean time in each step, in seconds
	mean         float64       // their sum
	cpuMean      float64       // the part of that in steps that compute
	p99          time.Duration // of slowestClass
	slowestClass int
	tail         time.Duration // the p99.9 duration, or less if a trace has only a few that long
}

// firstGeneratedTask is the ID of the model's first generated task. poolbench run starts at 0 and so gets
// other random values, which makes it an independent check of the advice.
const firstGeneratedTask = 1 << 40

// buildTaskModel sets all of the model except the arrivals of generated traffic.
func (s *pacedSearch) buildTaskModel(ctx context.Context) (err error) {
	const drawCount = 200_000
	m := &s.model
	m.first, m.tasks = firstGeneratedTask-firstGeneratedTask%max(s.Burst, 1), max(drawCount/s.FanOut.GetStride(), drawCount/10)
	if s.ReplaysTrace() {
		if s.Trace.Rate == 0 {
			return errors.New("the trace must have an arrival rate to size for, but all its requests have the same timestamp")
		}
		m.first, m.tasks = 0, int64(s.Trace.Requests)
	}
	var profiledSteps []bench.Step
	if s.Work.Opaque() {
		if profiledSteps, err = s.profileWorkload(ctx); err != nil {
			return err
		}
	}
	if err := s.openModel(s.getDescribedWork()); err != nil {
		return err
	}
	steps, err := s.calibrateSteps(ctx, m.Work.Steps)
	if err != nil {
		return err
	}
	m.steps = append(steps, profiledSteps...)
	m.computePercentiles(max(m.tasks/drawCount, 1))
	limit := time.Duration(math.MaxInt64)
	if s.ReplaysTrace() {
		s.Cutoff = 2 * max(m.tail, s.Deadline, time.Millisecond)
		limit = max(s.Cutoff, m.getArrivalTime(m.tasks-1)) // so a request that outlasts the log costs one worker
	}
	m.computeMeans(limit)
	return nil
}

func (s *pacedSearch) openModel(work bench.Work) (err error) {
	scenario := s.Scenario
	scenario.First, scenario.Tasks, scenario.Load = s.model.first, s.model.tasks, 0
	s.model.Close()
	s.model.scenario = scenario
	s.model.Traffic, err = arrival.OpenTraffic(scenario, work)
	return err
}

// computePercentiles uses one arrival in every stride.
func (m *trafficModel) computePercentiles(stride int64) {
	durations := make([][]time.Duration, max(m.scenario.Trace.ClassCount, 1))
	for id := int64(0); id < m.tasks; id += stride {
		_, longest := m.getDurations(id, math.MaxInt64)
		class := m.Schedule.GetRequest(uint64(id)).Class
		durations[class] = append(durations[class], longest)
	}
	for class, inClass := range durations {
		if slices.Sort(inClass); inClass != nil && inClass[len(inClass)*99/100] > m.p99 {
			m.p99, m.slowestClass = inClass[len(inClass)*99/100], class
		}
	}
	const maxOutliers, maxOutlierDivisor = 10, 20
	all := slices.Concat(durations...)
	slices.Sort(all)
	m.tail = all[min(len(all)*999/1000, len(all)-1-min(maxOutliers, len(all)/maxOutlierDivisor))]
}

// computeMeans counts at most limit of each step.
func (m *trafficModel) computeMeans(limit time.Duration) {
	m.stepMeans = make([]float64, len(m.steps))
	for id := range uint64(m.tasks) {
		first, count := arrival.GetTaskRange(&m.scenario, m.Schedule, id)
		for task := first; task < first+count; task++ {
			for i, step := range m.steps {
				m.stepMeans[i] += float64(min(step.Duration(task), limit))
			}
		}
	}
	for i, step := range m.steps {
		m.stepMeans[i] /= float64(m.tasks) * float64(time.Second)
		m.mean += m.stepMeans[i]
		if step.Computes {
			m.cpuMean += m.stepMeans[i]
		}
	}
}

// getDurations returns the sum and the maximum of the durations of an arrival's tasks, each at most limit.
func (m *trafficModel) getDurations(id int64, limit time.Duration) (total, longest time.Duration) {
	first, count := arrival.GetTaskRange(&m.scenario, m.Schedule, uint64(id))
	for task := first; task < first+count; task++ {
		var duration time.Duration
		for _, step := range m.steps {
			duration += step.Duration(task)
		}
		total, longest = total+min(duration, limit), max(longest, min(duration, limit))
	}
	return total, longest
}

// generateArrivals makes generated traffic 10 to 200 times as long as sampleLength.
func (s *pacedSearch) generateArrivals(sampleLength time.Duration) error {
	if s.ReplaysTrace() {
		return nil
	}
	const minSampleCount, maxSampleCount, sufficientTaskCount = 10, 200, 1_000_000
	tasksPerSample := max(int64(sampleLength.Seconds()*float64(s.Rate)), s.Burst, minTaskCount)
	s.model.tasks = min(max(min(maxSampleCount*tasksPerSample, sufficientTaskCount/int64(s.GetMeanFanOut())), minSampleCount*tasksPerSample), schema.MaxTraceRequests)
	return s.openModel(s.getDescribedWork())
}

// getDescribedWork returns the goal's work, unless it has to be measured.
func (s *pacedSearch) getDescribedWork() bench.Work {
	if s.Work.Opaque() {
		return bench.Work{}
	}
	return s.Work
}

func (m *trafficModel) getArrivalTime(id int64) time.Duration { return m.Schedule.Due(uint64(id)) }
