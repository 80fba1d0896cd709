package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/exec/subprocess"
	"github.com/poolbench/poolbench/internal/job/suite"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

// AgentCommand is the argument that makes a side's program respond to one message.
// Each side plans and measures with its own harness, so the message is the only
// interface between two revisions. JSON keys may be added, but never renamed or removed.
const AgentCommand = "__agent"

// A message is a request, to which the agent adds its response.
type message struct {
	Format int `json:"format"`
	// The request is for a sample of Job or, if Job is nil, for a plan.
	Job      *subprocess.Job `json:"job,omitempty"`
	Suite    string          `json:"suite,omitempty"`
	Settings option.Settings `json:"settings,omitempty"`

	Answered   bool          `json:"answered"`
	InputError string        `json:"refusal,omitempty"` // such as an unknown pool or workload
	Plan       plan.Plan     `json:"plan,omitzero"`
	Header     schema.Header `json:"header,omitzero"`
	Sample     schema.Sample `json:"sample,omitzero"`

	elapsed time.Duration // from the request to the response
}

// Agent reads the request in the file at path, and overwrites it with the response.
func Agent(ctx context.Context, available catalog.Catalog, path string) error {
	m, err := store.ReadJSON[message](path)
	if err = errors.Join(err, store.CheckFormat(m.Format)); err != nil {
		return err
	}
	var inputErr error
	if m.Job == nil {
		m.Plan, inputErr = plan.Build(ctx, available, m.Suite, "ci", m.Settings)
		m.Header, err = suite.NewHeader(available, m.Plan, schema.Shard{}, nil)
	} else if _, inputErr = available.FindPool(m.Job.Pool); inputErr == nil {
		if _, inputErr = bench.Parse(m.Job.Workload, available.Workloads); inputErr == nil {
			m.Sample, err = subprocess.TakeSample(ctx, *m.Job, nil)
		}
	}
	m.Answered = true
	if inputErr != nil {
		m.InputError = inputErr.Error()
	}
	if err != nil {
		return err
	}
	return writeMessage(path, m)
}

// callAgent sends the request m to the program in a slot, and returns its response.
func (e *executable) callAgent(ctx context.Context, slot int, m message) (message, error) {
	s, path := e.side, e.getPath(slot, "message.json")
	m.Format = schema.Format
	if err := writeMessage(path, m); err != nil {
		return m, err
	}
	result, err := runCommand(ctx, nil, func() *exec.Cmd {
		return interruptOnCancel(s.newCommand(ctx, s.Dir, e.getPath(slot, e.name), AgentCommand, path))
	})
	if err == nil && result.failure != "" {
		err = fmt.Errorf("%s\n%s", result.failure, s.stripTempDir(result.output))
	}
	if err == nil {
		m, err = store.ReadJSON[message](path)
	}
	if err == nil && !m.Answered {
		err = errors.New("its main does not call harness.Main")
	}
	if err != nil {
		return m, fmt.Errorf("running the %s (%s): %w", s.Name, s.Commit, err)
	}
	m.elapsed = result.elapsed
	return m, nil
}

func writeMessage(path string, m message) error {
	text, err := json.Marshal(m)
	return errors.Join(err, os.WriteFile(path, text, 0o600))
}
