package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// A client calls GitHub's REST API for issue comments, which are also those of pull requests.
type client struct{ apiURL, repository, token string }

type comment struct {
	ID   int64
	Body string
	User struct{ Type string }
}

// maxCommentSize is GitHub's limit in characters, so as many bytes always fit.
const maxCommentSize = 65536

// updateComment replaces the comment that has key, or creates it.
func (c client) updateComment(ctx context.Context, pullNumber, key, summary string) error {
	marker := "<!-- poolbench " + url.QueryEscape(key) + " -->\n"
	body := marker + summary
	if len(body) > maxCommentSize {
		const ending = "\n\n</details>\n\nThis is cut short. The job summary has the rest.\n"
		body = body[:strings.LastIndexByte(body[:maxCommentSize-len(ending)], '\n')] + ending
	}
	request, err := json.Marshal(map[string]string{"body": body})
	if err != nil {
		return err
	}
	const pageSize = 100
	for page := 1; ; page++ {
		response, err := c.call(ctx, http.MethodGet, fmt.Sprintf("%s/comments?per_page=%d&page=%d", pullNumber, pageSize, page), nil)
		if err != nil {
			return err
		}
		var comments []comment
		if err := json.Unmarshal(response, &comments); err != nil {
			return fmt.Errorf("reading the list of comments: %w", err)
		}
		for _, existing := range comments {
			if existing.User.Type == "Bot" && strings.HasPrefix(existing.Body, marker) { // a person may have pasted the marker
				_, err := c.call(ctx, http.MethodPatch, fmt.Sprint("comments/", existing.ID), request)
				return err
			}
		}
		if len(comments) < pageSize {
			_, err := c.call(ctx, http.MethodPost, pullNumber+"/comments", request)
			return err
		}
	}
}

// call takes a path below the repository's issues, and returns the body of the response.
func (c client) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("%s/repos/%s/issues/%s", c.apiURL, c.repository, path), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Accept", "application/vnd.github+json")
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %.300s", method, request.URL.Path, response.Status, text)
	}
	return text, err
}
