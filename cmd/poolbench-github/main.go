// Command poolbench-github is the second step of the GitHub Action. It annotates the lines that
// regress has named and, given a token, keeps one comment on the pull request up to date.
//
// Its argument is the directory that regress wrote. action.yml sets its environment variables.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/store"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	// The verdict is the first step's, so nothing here fails the job. A fork's token cannot comment.
	if err := publish(ctx, strings.Join(os.Args[1:], ""), os.Getenv, os.Stdout); err != nil {
		fmt.Println("::warning title=poolbench::" + messageEscaper.Replace(err.Error()))
	}
}

func publish(ctx context.Context, directory string, getVariable func(string) string, stdout io.Writer) error {
	// If regress could not run, a comment must not keep showing the verdict on an earlier push.
	summary := "## poolbench\n\nThe gate could not run. The log of its step says why.\n"
	if document, err := store.ReadJSON[compare.Document](filepath.Join(directory, compare.DocumentFile)); err == nil {
		text, err := os.ReadFile(filepath.Join(directory, compare.SummaryFile))
		if err != nil {
			return err
		}
		summary = string(text)
		if _, err := io.WriteString(stdout, formatAnnotations(document)); err != nil {
			return err
		}
	}
	c := client{apiURL: getVariable("GITHUB_API_URL"), repository: getVariable("GITHUB_REPOSITORY"), token: getVariable("GATE_TOKEN")}
	pullNumber := getVariable("GATE_PULL_NUMBER")
	if c.token == "" || pullNumber == "" {
		return nil
	}
	if err := c.updateComment(ctx, pullNumber, getVariable("GATE_COMMENT_KEY"), summary); err != nil {
		return fmt.Errorf("the result is only in the job summary. A comment needs the permission pull-requests: write, which a fork does not get: %w", err)
	}
	return nil
}

// The escapes of workflow commands.
var (
	messageEscaper  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	propertyEscaper = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// formatAnnotations returns a workflow command for each line that is a cause, worst first.
func formatAnnotations(document compare.Document) string {
	const maxAnnotations = 10 // of errors, in one step
	var positions []string
	messages := map[string]string{}
	for _, c := range document.Cases {
		for _, cause := range c.Causes {
			position := fmt.Sprintf("file=%s,line=%d", propertyEscaper.Replace(cause.File), cause.Line)
			if messages[position] == "" {
				positions = append(positions, position)
			}
			change := "rose from 0"
			if c.Change != nil {
				change = fmt.Sprintf("%+.0f%%", 100**c.Change)
			}
			messages[position] += fmt.Sprintf("%s: %s %s, %.0f%% of it in %s\n", c.Name, c.Unit, change, 100*cause.Share, cause.Function)
		}
	}
	var out strings.Builder
	for _, position := range positions[:min(len(positions), maxAnnotations)] {
		fmt.Fprintf(&out, "::error %s,title=Benchmark regression::%s\n", position, messageEscaper.Replace(strings.TrimSpace(messages[position])))
	}
	return out.String()
}
